package tally

import (
	"cmp"
	"hash/maphash"
	"regexp"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/clients"
)

var uuid = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

// minRandomID is the length from which a provider's id for a call is taken to be random, as opposed to "call_0".
const minRandomID = 24

// keysPerRow is the usual number of keys of a row, which sizes the maps in advance.
const keysPerRow = 2

// key is the hash of a fact. Rows that have a key in common are one reply.
type key uint64

// fact is something that a reply has in common with its copies.
type fact struct {
	kind, text, model string
	format            string
	at                eventlog.Time
	turn              int
	input, output     int64
}

// keys computes the keys of each row, one session after another.
type keys struct {
	seed    maphash.Seed
	family  families
	formats map[string]string // by session
	inexact bool              // some row has no identity, so every row needs the keys by which that one can be matched

	session     *Session
	copies      clients.Copying // how the session's client copies replies
	root        string
	hasRandomID bool
	inSession   map[key]int
	inPlace     map[placed]int

	exact, likely []key
}

// placed is a key within one log or, if log is empty, within all the transcript files.
type placed struct {
	log string
	key key
}

func newKeys(sessions []*Session, family families) *keys {
	inexact := slices.ContainsFunc(sessions, func(s *Session) bool {
		return slices.ContainsFunc(s.Rows, func(r Row) bool { return len(r.Identity) == 0 })
	})
	formats := map[string]string{}
	for _, s := range sessions {
		formats[s.Summary.Session] = s.Summary.Format
	}
	return &keys{seed: maphash.MakeSeed(), family: family, formats: formats, inexact: inexact, inPlace: map[placed]int{}}
}

// begin moves on to a session, and returns the key that the session has in every source.
func (k *keys) begin(s *Session) key {
	k.session, k.inSession = s, make(map[key]int, keysPerRow*len(s.Rows))
	client := clients.Of(s.Summary.Format)
	k.copies, k.hasRandomID = client.Copies, client.UniqueIDs && uuid.MatchString(s.name())
	k.root, _ = k.family.root(s.name())
	return k.hashPlaced(fact{kind: "session", text: s.name(), format: s.Summary.Format, at: s.started})
}

// of returns a row's keys, which are valid until the next call. exact comes from the row's identity. likely is for when
// the row or its original has no identity, as in a log that the first release imported.
func (k *keys) of(row *Row) (exact, likely []key) {
	k.exact, k.likely = k.exact[:0], k.likely[:0]
	for _, id := range row.Identity {
		k.exact = append(k.exact, k.numbered(key(maphash.String(k.seed, id))))
	}
	if !k.inexact {
		return k.exact, nil
	}
	usage := cmp.Or(row.Usage, new(eventlog.Usage))
	if n := len(row.Passes); n > 0 { // The first release read only the last.
		usage = &row.Passes[n-1].Usage
	}
	place := fact{kind: "place", text: k.session.name(), format: k.session.Summary.Format, at: row.At, turn: row.Turn, output: usage.Output}
	if row.From != "" {
		place.text, place.format = withoutSuffix(row.From), k.formats[row.From]
		k.likely = append(k.likely, k.hash(place))
		return k.exact, k.likely
	}
	k.likely = append(k.likely, k.hashPlaced(place))
	for _, f := range k.copied(row, usage) {
		k.likely = append(k.likely, k.hash(f))
	}
	return k.exact, k.likely
}

// copied returns the facts that stay the same when the session's client copies a reply into another session.
func (k *keys) copied(row *Row, usage *eventlog.Usage) (facts []fact) {
	if k.copies == clients.NeverCopies {
		return nil
	}
	if len(row.FirstCall) >= minRandomID && !strings.ContainsAny(row.FirstCall, ".:") {
		facts = append(facts, fact{kind: "call", text: row.FirstCall})
	} else if k.copies == clients.KeepsTimes && row.At != 0 {
		facts = append(facts, fact{kind: "time", text: row.FirstCall, model: row.Model, at: row.At, input: usage.Input})
	}
	if k.copies == clients.KeepsUsage && usage.Total() > 0 {
		facts = append(facts, fact{kind: "usage", text: k.root, input: usage.Input, output: usage.Output})
	}
	return facts
}

func (k *keys) hash(f fact) key { return k.numbered(key(maphash.Comparable(k.seed, f))) }

// numbered makes a key unique within the session, since two rows of one session are never the same reply.
func (k *keys) numbered(shared key) key {
	before := k.inSession[shared]
	k.inSession[shared]++
	return shared + key(before)
}

// hashPlaced hashes a fact that depends on the session's id. An id that no client drew at random may derive from the
// content alone, which two runs can share. Without a time to distinguish them, two transcript files then count as two
// runs, and only a log can hold a copy of one.
func (k *keys) hashPlaced(f fact) key {
	if f.at != 0 || k.hasRandomID {
		return k.hash(f)
	}
	where := placed{key: key(maphash.Comparable(k.seed, f))}
	if k.session.InLog {
		where.log = k.session.Source
	}
	before := k.inPlace[where]
	k.inPlace[where]++
	return where.key + key(before)
}
