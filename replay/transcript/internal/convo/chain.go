package convo

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"hash"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/chatmsg"
	"github.com/agentlog/agentlog/internal/clients"
	"github.com/agentlog/agentlog/internal/loose"
	"github.com/agentlog/agentlog/internal/observed"
)

// Chainer joins the pairs of a file into the conversations that they belong to. A request continues an earlier pair if
// it begins with that pair's request and reply. Histories are looked up by digest, so the time is linear. The zero
// value is ready to use.
type Chainer struct {
	Sessions []*Conversation
	// ends has, for each history that a pair has ended on, the sessions that still end there, oldest first.
	ends  map[digest][]*chainEnd
	named map[string]*chainEnd // by the id of a response, or of a stored conversation
}

type digest [sha256.Size]byte

// chainEnd is the state of a session after one of its pairs.
type chainEnd struct {
	session   *Conversation
	prompt    string // of that pair's request
	continued bool
}

// history identifies a conversation up to one of its steps, in two ways.
type history struct {
	steps   int
	isReply bool // the last of those steps is a turn
	// exact also covers the prompt, the ids and the results, so it distinguishes conversations with the same words.
	// relaxed leaves them out, since clients put the time in a prompt, drop ids and shorten old results.
	exact, relaxed digest
}

// Add takes a file's next conversation. It reports false for a request that names a previous response which the file
// lacks.
func (ch *Chainer) Add(c *Conversation) (whole bool) {
	if c.Pair == nil {
		ch.Sessions = append(ch.Sessions, c)
		return true
	}
	c.LegacyIDs = []*LegacyID{c.LegacyID()}
	if ch.ends == nil {
		ch.ends, ch.named = map[digest][]*chainEnd{}, map[string]*chainEnd{}
	}
	if name := cmp.Or(c.Pair.PreviousID, c.Pair.ConversationID); name != "" {
		return ch.addNamed(c, ch.named[name]) || c.Pair.PreviousID == ""
	}
	histories := c.histories()
	before, shared := ch.find(histories, c.Pair.RequestSteps)
	end := ch.join(before, c, shared)
	// Equal requests that were never answered are lines of a data set, and not retries.
	if n := len(histories); n > 0 && (before != nil || !c.Pair.unanswered) {
		last := histories[n-1]
		ch.ends[last.exact], ch.ends[last.relaxed] = append(ch.ends[last.exact], end), append(ch.ends[last.relaxed], end)
	}
	return true
}

// addNamed adds a pair that names an earlier one and holds only what is new since. It reports whether it joined that
// one.
func (ch *Chainer) addNamed(c *Conversation, before *chainEnd) (joined bool) {
	switch {
	case before == nil || before.continued:
		ch.join(nil, c, 0)
		return false
	case c.Response() == nil && len(c.Steps) > c.Pair.RequestSteps: // It failed, so the API has kept none of it.
		before.session.Steps = append(before.session.Steps, c.Steps[c.Pair.RequestSteps:]...)
		before.session.LegacyIDs = append(before.session.LegacyIDs, c.LegacyIDs...)
	default:
		ch.join(before, c, 0)
	}
	return true
}

// join adds a pair to the session that it continues, or else begins a session. shared is how many of its first steps an
// earlier pair has too.
func (ch *Chainer) join(before *chainEnd, c *Conversation, shared int) *chainEnd {
	end := &chainEnd{session: c, prompt: c.SystemPrompt()}
	if before != nil {
		before.continued, end.session, end.prompt = true, before.session, cmp.Or(end.prompt, before.prompt)
		before.session.continueWith(c, shared, end.prompt != before.prompt)
	} else {
		c.turnsToContext(shared)
		c.Client.ContinuesFiles = false
		c.Start.Origin.HiddenCalls = c.Start.Origin.HiddenCalls || slices.ContainsFunc(c.Steps, func(s Step) bool { return s.Orphan != nil })
		// The id is that of the first pair alone, so that a file which has grown extends its session.
		c.Start.Prompt, c.Prompt = end.prompt, nil
		c.ID = cmp.Or(c.ID, c.Fingerprint())
		ch.Sessions = append(ch.Sessions, c)
	}
	for _, name := range []string{c.Pair.ResponseID, c.Pair.ConversationID} {
		if name != "" {
			ch.named[name] = end
		}
	}
	return end
}

// find looks for the longest prefix of a request that an earlier pair ended on, and returns its length in steps. The
// end is nil if another request has already continued from there, which makes this one a branch.
func (ch *Chainer) find(histories []history, asked int) (_ *chainEnd, shared int) {
	for _, h := range slices.Backward(histories) {
		if h.steps > asked {
			continue
		}
		for _, key := range []digest{h.exact, h.relaxed} {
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

// histories returns a history for each user message and each turn. It leaves out context and reasoning, since clients
// move or drop them.
func (c *Conversation) histories() (found []history) {
	exact, relaxed := sha256.New(), sha256.New()
	both := func(fields ...string) {
		WriteFields(exact, fields...)
		WriteFields(relaxed, fields...)
	}
	both(c.ID, c.Start.Labels["task"], c.Start.Labels["trial"])
	WriteFields(exact, c.SystemPrompt(), c.Start.Model)
	var unanswered []*observed.Call // A turn's results come with the next request, and so belong to the next entry.
	for i, s := range c.Steps {
		if !s.IsDialogue() {
			continue
		}
		for _, made := range unanswered {
			WriteFields(exact, made.ResultText())
		}
		if unanswered = nil; s.Turn == nil {
			both("user", WithoutSpace(s.Body.(*eventlog.UserSpoke).Content.Text()))
		} else {
			both("reply", WithoutSpace(s.Turn.Reply.Content.Text()), strconv.Itoa(len(s.Turn.Calls)))
			for _, made := range s.Turn.Reply.Content.Calls() {
				both(made.Tool, loose.Canonical(made.Args))
				WriteFields(exact, made.ProviderID)
			}
			unanswered = s.Turn.Calls
		}
		found = append(found, history{steps: i + 1, isReply: s.Turn != nil, exact: digest(exact.Sum(nil)), relaxed: digest(relaxed.Sum(nil))})
	}
	return found
}

// WriteFields adds fields to a hash, each with its length, so that their boundaries count.
func WriteFields(sum hash.Hash, fields ...string) {
	for _, field := range fields {
		sum.Write(fmt.Appendf(nil, "%d:%s", len(field), field))
	}
}

// WithoutSpace removes all white space, since a client may trim a reply or join its parts before it sends it back.
func WithoutSpace(text string) string { return strings.Join(strings.Fields(text), "") }

// SystemPrompt returns the prompt together with the leading system messages.
func (c *Conversation) SystemPrompt() string {
	return append(eventlog.Text(c.Start.Prompt), c.Prompt...).Text()
}

// continueWith appends what is new in a later pair. The conversation already has that pair's first shared steps.
func (c *Conversation) continueWith(next *Conversation, shared int, hasNewPrompt bool) {
	if shared > 0 && next.Steps[shared-1].Turn != nil {
		for i, again := range next.Steps[shared-1].Turn.Calls {
			if made := c.Latest.Calls[i]; made.IsOpen() {
				made.Result, made.At = again.Result, again.At
			}
		}
	}
	if hasNewPrompt {
		c.Add(0, &eventlog.Noted{About: "a new system prompt", Content: eventlog.Text(next.SystemPrompt())})
	}
	if t := next.Response(); t != nil {
		t.Reply.Model = cmp.Or(t.Reply.Model, next.Start.Model)
	}
	for _, s := range next.Steps[shared:] {
		if s.Orphan != nil {
			c.AddResult(s.At, s.Orphan)
			continue
		}
		if c.Steps = append(c.Steps, s); s.Turn != nil {
			c.Latest = s.Turn
			for i, made := range s.Turn.Reply.Content.Calls() {
				c.Open[made.ProviderID] = append(c.Open[made.ProviderID], s.Turn.Calls[i])
			}
		}
	}
	c.AddTools(next.Start.Tools)
	c.LegacyIDs = append(c.LegacyIDs, next.LegacyIDs...)
	maps.Copy(c.Start.Labels, next.Start.Labels)
	c.Start.Origin.HiddenCalls = c.Start.Origin.HiddenCalls || next.Start.Origin.HiddenCalls
	if c.Start.Origin.Format == clients.OpenAIChat { // Plain text does not show which API it is for.
		c.Start.Origin.Format = next.Start.Origin.Format
	}
}

// AddTools adds the definitions whose names are new.
func (c *Conversation) AddTools(defs []eventlog.ToolDef) {
	had := map[string]bool{}
	for _, def := range c.Start.Tools {
		had[def.Name] = true
	}
	for _, def := range defs {
		if !had[def.Name] {
			c.Start.Tools = append(c.Start.Tools, def)
		}
	}
}

// turnsToContext converts the turns among the first n steps to context. Another session has those turns, and they must
// count only there.
func (c *Conversation) turnsToContext(n int) {
	if n == 0 {
		return
	}
	copied, own := c.Steps[:n], c.Steps[n:]
	c.Steps = nil
	for _, s := range copied {
		if s.Turn == nil {
			c.Steps = append(c.Steps, s)
			continue
		}
		c.AddContext(s.Turn.At, eventlog.RoleAssistant, chatmsg.AsContext(s.Turn.Reply.Content))
		for _, made := range s.Turn.Calls {
			if made.Result != nil {
				c.AddContext(made.At, eventlog.RoleUser, made.Result.Content)
			}
		}
	}
	c.Steps = append(c.Steps, own...)
}
