package fold

import (
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/jsonobject"
)

// These bound what the state keeps of calls that have left the context.
const (
	// MaxTrail is how far back the drift controls can look.
	MaxTrail   = 1000
	maxWrites  = 100 // of each tool
	writeRunes = 120
)

// TrailCall is a call with its outcome, in a few bytes. Equal calls have the same Call, and equal results the same Result.
type TrailCall struct {
	Tool         string
	Turn, Place  int // Place is in its reply, from 1
	Outcome      eventlog.Outcome
	Call, Result uint64
}

// Write is a call that changed something, or may have. Args is the beginning of its arguments.
type Write struct {
	Turn    int
	Args    string
	Outcome eventlog.Outcome
}

// Trail is the latest calls that were made after the latest user message, whether or not they ran. It outlasts compaction.
func (s *State) Trail() []TrailCall { return last(s.f.Trail, MaxTrail) }

// Writes is how many writes a tool has made, and the latest of them, oldest first.
type Writes struct {
	Count  int
	Latest []Write
}

// Writes is each tool's writes.
func (s *State) Writes() map[string]Writes { return s.f.Writes }

// Fingerprint is the same for calls to one tool whose arguments are equal as JSON values.
func (c *Call) Fingerprint() uint64 {
	members, isObject := jsonobject.Members(c.Args)
	if !isObject {
		return fingerprint(func(d *digester) { d.write(c.Tool, canonical(c.Args)) })
	}
	// Most members are strings, which need no new spelling. So this is much sooner than spelling the whole object anew.
	slices.SortFunc(members, func(a, b jsonobject.Member) int { return strings.Compare(a.Name, b.Name) })
	return fingerprint(func(d *digester) {
		d.write(c.Tool)
		for _, m := range members {
			d.write(m.Name, canonical(m.Value))
		}
	})
}

// fingerprint need not withstand forgery: a collision can only make a drift control see a repeat.
func fingerprint(describe func(*digester)) uint64 { return hashOf(xxhash.Sum64, nil, describe) }

// Traced is the call as the trail would hold it. Until it has finished, it has neither an Outcome nor a Result.
func (c *Call) Traced() TrailCall {
	t := TrailCall{Tool: c.Tool, Turn: c.Turn, Place: c.Place, Call: c.Fingerprint()}
	if c.Finished() {
		t.Outcome, t.Result = c.Outcome, fingerprint(func(d *digester) {
			d.write(string(c.Outcome))
			d.content(c.Result)
		})
	}
	return t
}

func (s *State) trace(c *Call) {
	if c.After == s.f.Message.Seq {
		s.f.Trail = appendBounded(s.f.Trail, c.Traced(), MaxTrail)
	}
	if def, _ := s.Tool(c.Tool); c.Outcome.Ran() && c.Effect != eventlog.EffectRead && def.Effect != eventlog.EffectRead {
		made := s.f.Writes[c.Tool]
		put(&s.f.Writes, c.Tool, Writes{made.Count + 1, appendBounded(made.Latest, Write{c.Turn, FirstRunes(c.Args, writeRunes), c.Outcome}, maxWrites)})
	}
}

func last[T any](list []T, n int) []T { return list[max(len(list)-n, 0):] }

// appendBounded keeps at least the last n, and sheds the older ones a quarter at a time.
func appendBounded[T any](list []T, next T, n int) []T {
	if len(list) >= n+n/4 {
		list = slices.Clone(last(list, n))
	}
	return append(list, next)
}
