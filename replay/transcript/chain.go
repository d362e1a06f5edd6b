package transcript

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"hash"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
)

// chains joins the pairs of a file into the conversations that they are calls of. A request continues an earlier pair
// if it begins with that pair's request and reply. Histories are looked up by their digests, so the time is linear.
type chains struct {
	sessions []*conversation
	// ends has, for each history that a pair has ended on, the sessions that still end there, oldest first.
	ends  map[digest][]*chainEnd
	named map[string]*chainEnd // by the id of a response, or of a stored conversation
}

type digest [sha256.Size]byte

// chainEnd is where a session stood after one of its pairs.
type chainEnd struct {
	session   *conversation
	prompt    string // of that pair's request
	continued bool
}

// history identifies a conversation up to one of its steps, in two ways.
type history struct {
	steps   int
	isReply bool // the last of them is a turn
	// exact covers the prompt, ids and results too, and so tells apart conversations that say the same.
	// loose leaves them out, since clients put the time in a prompt, drop ids and shorten old results.
	exact, loose digest
}

// add takes a file's next conversation. It reports false for a request that names an earlier one that the file lacks.
func (ch *chains) add(c *conversation) (whole bool) {
	if c.pair == nil {
		ch.sessions = append(ch.sessions, c)
		return true
	}
	c.formers = []*Former{c.former()}
	if ch.ends == nil {
		ch.ends, ch.named = map[digest][]*chainEnd{}, map[string]*chainEnd{}
	}
	if name := cmp.Or(c.pair.follows, c.pair.stored); name != "" {
		return ch.addNamed(c, ch.named[name]) || c.pair.follows == ""
	}
	histories := c.histories()
	before, shared := ch.find(histories, c.pair.asked)
	end := ch.join(before, c, shared)
	// Equal requests that were never answered are lines of a data set, and no retries.
	if n := len(histories); n > 0 && (before != nil || !c.pair.unanswered) {
		last := histories[n-1]
		ch.ends[last.exact], ch.ends[last.loose] = append(ch.ends[last.exact], end), append(ch.ends[last.loose], end)
	}
	return true
}

// addNamed adds a pair that holds only what is new since the one that it names, and reports whether it joined that one.
func (ch *chains) addNamed(c *conversation, before *chainEnd) (joined bool) {
	switch {
	case before == nil || before.continued:
		ch.join(nil, c, 0)
		return false
	case c.response() == nil && len(c.steps) > c.pair.asked: // It failed, so the API has kept none of it.
		before.session.steps = append(before.session.steps, c.steps[c.pair.asked:]...)
		before.session.formers = append(before.session.formers, c.formers...)
	default:
		ch.join(before, c, 0)
	}
	return true
}

// join adds a pair to the session that it continues, or else begins one. Its first shared steps are in the file already.
func (ch *chains) join(before *chainEnd, c *conversation, shared int) *chainEnd {
	end := &chainEnd{session: c, prompt: c.wholePrompt()}
	if before != nil {
		before.continued, end.session, end.prompt = true, before.session, cmp.Or(end.prompt, before.prompt)
		before.session.continueWith(c, shared, end.prompt != before.prompt)
	} else {
		c.retell(shared)
		c.client.continuesFiles = false
		c.start.Origin.HiddenCalls = c.start.Origin.HiddenCalls || slices.ContainsFunc(c.steps, func(s step) bool { return s.stray != nil })
		// The id is that of the first pair alone, so that a file which has grown extends its session.
		c.start.Prompt, c.prompt = end.prompt, nil
		c.id = cmp.Or(c.id, c.fingerprint())
		ch.sessions = append(ch.sessions, c)
	}
	for _, name := range []string{c.pair.name, c.pair.stored} {
		if name != "" {
			ch.named[name] = end
		}
	}
	return end
}

// find looks for the longest beginning of a request that a pair has ended on, and returns its length in steps. The end
// is nil if another request has gone on from there already, so that this one is a branch.
func (ch *chains) find(histories []history, asked int) (_ *chainEnd, shared int) {
	for _, h := range slices.Backward(histories) {
		if h.steps > asked {
			continue
		}
		for _, key := range []digest{h.exact, h.loose} {
			ends, known := ch.ends[key]
			if !known {
				continue
			}
			for len(ends) > 0 && ends[0].continued {
				ends = ends[1:]
			}
			if ch.ends[key] = ends; len(ends) > 0 {
				return ends[0], h.steps
			}
			if h.isReply {
				return nil, h.steps
			}
		}
	}
	return nil, 0
}

// histories has an entry for each user message and turn. Context and reasoning are left out, since clients move or drop them.
func (c *conversation) histories() (found []history) {
	exact, loose := sha256.New(), sha256.New()
	both := func(fields ...string) {
		writeFields(exact, fields...)
		writeFields(loose, fields...)
	}
	both(c.id, c.start.Labels["task"], c.start.Labels["trial"])
	writeFields(exact, c.wholePrompt(), c.start.Model)
	var unanswered []*call // A turn's results come with the next request, and so belong to the next entry.
	for i, s := range c.steps {
		if !s.isSpeech() {
			continue
		}
		for _, made := range unanswered {
			writeFields(exact, cmp.Or(made.result, &noResult).Content.Text())
		}
		if unanswered = nil; s.turn == nil {
			both("user", withoutSpace(s.body.(*eventlog.UserSpoke).Content.Text()))
		} else {
			both("reply", withoutSpace(s.turn.reply.Content.Text()), strconv.Itoa(len(s.turn.calls)))
			for _, made := range s.turn.reply.Content.Calls() {
				args := jsontext.Value(made.Args)
				_ = args.Canonicalize() // Arguments that are not JSON are compared as they are.
				both(made.Tool, string(args))
				writeFields(exact, made.ProviderID)
			}
			unanswered = s.turn.calls
		}
		found = append(found, history{steps: i + 1, isReply: s.turn != nil, exact: digest(exact.Sum(nil)), loose: digest(loose.Sum(nil))})
	}
	return found
}

func writeFields(sum hash.Hash, fields ...string) {
	for _, field := range fields {
		sum.Write(fmt.Appendf(nil, "%d:%s", len(field), field))
	}
}

// withoutSpace allows for a client that trims a reply, or joins its parts, before it sends it back.
func withoutSpace(text string) string { return strings.Join(strings.Fields(text), "") }

func (c *conversation) wholePrompt() string {
	return append(eventlog.Text(c.start.Prompt), c.prompt...).Text()
}

// continueWith adds what is new in a later pair, whose first shared steps the conversation has.
func (c *conversation) continueWith(next *conversation, shared int, hasNewPrompt bool) {
	if shared > 0 && next.steps[shared-1].turn != nil {
		for i, again := range next.steps[shared-1].turn.calls {
			if made := c.latest.calls[i]; made.isOpen() {
				made.result, made.at = again.result, again.at
			}
		}
	}
	if hasNewPrompt {
		c.add(0, &eventlog.Noted{About: "a new system prompt", Content: eventlog.Text(next.wholePrompt())})
	}
	if t := next.response(); t != nil {
		t.reply.Model = cmp.Or(t.reply.Model, next.start.Model)
	}
	for _, s := range next.steps[shared:] {
		if s.stray != nil {
			c.addResult(s.at, s.stray)
			continue
		}
		if c.steps = append(c.steps, s); s.turn != nil {
			c.latest = s.turn
			for i, made := range s.turn.reply.Content.Calls() {
				c.open[made.ProviderID] = append(c.open[made.ProviderID], s.turn.calls[i])
			}
		}
	}
	c.addTools(next.start.Tools)
	c.formers = append(c.formers, next.formers...)
	maps.Copy(c.start.Labels, next.start.Labels)
	c.start.Origin.HiddenCalls = c.start.Origin.HiddenCalls || next.start.Origin.HiddenCalls
	if c.start.Origin.Format == formatOpenAI { // Plain text does not show which API it is for.
		c.start.Origin.Format = next.start.Origin.Format
	}
}

func (c *conversation) addTools(defs []eventlog.ToolDef) {
	had := map[string]bool{}
	for _, def := range c.start.Tools {
		had[def.Name] = true
	}
	for _, def := range defs {
		if !had[def.Name] {
			c.start.Tools = append(c.start.Tools, def)
		}
	}
}

// retell makes context of the turns among the first n steps, which another session has, so that they count only there.
func (c *conversation) retell(n int) {
	if n == 0 {
		return
	}
	copied, own := c.steps[:n], c.steps[n:]
	c.steps = nil
	for _, s := range copied {
		if s.turn == nil {
			c.steps = append(c.steps, s)
			continue
		}
		c.addContext(s.turn.at, eventlog.RoleAssistant, retoldContent(s.turn.reply.Content))
		for _, made := range s.turn.calls {
			if made.result != nil {
				c.addContext(made.at, eventlog.RoleUser, made.result.Content)
			}
		}
	}
	c.steps = append(c.steps, own...)
}

// retoldContent keeps text and media, spells calls and results as text, and drops reasoning.
func retoldContent(content eventlog.Content) (told eventlog.Content) {
	for _, b := range content {
		switch {
		case b.Call != nil:
			told = append(told, eventlog.Text(b.Call.Tool+" "+b.Call.Args)...)
		case b.Result != nil:
			told = append(told, b.Result.Content...)
		case b.Reasoning == nil:
			told = append(told, b)
		}
	}
	return told
}
