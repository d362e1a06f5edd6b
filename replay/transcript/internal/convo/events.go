package convo

import (
	"cmp"
	"crypto/sha256"
	"fmt"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/loose"
	"github.com/agentlog/agentlog/internal/observed"
	"github.com/agentlog/agentlog/projector"
)

// ReaderVersion is stored in each session's origin. Raise it in a release that reads some transcript differently from
// the last release. Importing that transcript again then supersedes the stored session.
const ReaderVersion = 1

// IsUsableID reports whether an id is valid for a session, with room left for a suffix.
func IsUsableID(id string) bool { return id != "" && eventlog.CheckSessionID(id+"~0123456789") == nil }

// LinkSubagents sets the parent of each subagent that is in the same file. Call it once all the conversations have
// their ids.
func (c *Conversation) LinkSubagents(byID map[string]*Conversation) {
	if c.Parent != nil {
		c.Start.Parent = c.Parent.ID
	}
	for _, named := range c.Children {
		if child := byID[named.ID]; child != nil && child != c && child != c.Parent {
			child.Start.Parent = cmp.Or(child.Start.Parent, c.ID)
		}
	}
}

// Fingerprint derives an id from what was said and done, so neither a file's name nor its layout changes it.
func (c *Conversation) Fingerprint() string { return c.fingerprintOf(c.Steps) }

func (c *Conversation) fingerprintOf(steps []Step) string {
	sum := sha256.New()
	write := func(fields ...string) { WriteFields(sum, fields...) }
	write(c.SystemPrompt(), c.Start.Model, c.Start.Labels["task"], c.Start.Labels["trial"], c.Start.Labels[projector.LabelOutcome])
	for _, s := range steps {
		if spoke, ok := s.Body.(*eventlog.UserSpoke); ok {
			write("user", spoke.Content.Text())
		} else if s.Turn != nil {
			write("reply", s.Turn.Reply.Content.Text())
			for i, made := range s.Turn.Reply.Content.Calls() {
				write(made.ProviderID, made.Tool, made.Args, s.Turn.Calls[i].ResultText())
			}
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:8])
}

// Events returns the conversation's events under a session id. Call it only once.
func (c *Conversation) Events(session string) ([]eventlog.Event, error) {
	w := observed.NewWriter(session, &c.Start, c.eventCount())
	for _, s := range c.Steps {
		if observed.IsAttachment(s.Body) { // It has the time of its message, so the events after it are the same with or without it.
			s.At = w.Now()
		}
		if s.Turn == nil {
			w.Add(s.At, s.Body)
			continue
		}
		if err := w.AddTurn(s.Turn); err != nil {
			return nil, err
		}
		c.Start.Model = cmp.Or(c.Start.Model, s.Turn.Reply.Model)
	}
	for _, note := range c.subagentNotes(session) {
		w.Add(w.Now(), note)
	}
	c.SetLabel("model", loose.Scalar(c.Start.Model))
	if c.exported { // An export may have lost some of the session, so it must not supersede the original.
		c.Start.Origin.Reader = 0
	}
	if c.Start.Origin.Reads == nil {
		c.Start.Origin.Reads = c.Client.Reads
	}
	return w.End(), nil
}

// eventCount returns an upper bound on the number of events.
func (c *Conversation) eventCount() int {
	n := 2 + len(c.Steps) + len(c.Children)
	for _, s := range c.Steps {
		if s.Turn != nil {
			n += 4 + 3*len(s.Turn.Calls)
		}
	}
	return n
}
