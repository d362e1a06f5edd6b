package transcript

import (
	"errors"
	"fmt"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
)

// Former is a session that the first release made of the same part of a file, under another id. It had one for each
// request and response, one for all the rows of a dump, and took a client's text for the user's when it made an id.
type Former struct {
	id string
	// fromContent is set if the id is a fingerprint. Any other may as well belong to a session of another file.
	fromContent bool
	heirs       []string // the ids of the sessions that now have its content
}

// former is the session that the first release made of the conversation as it stands.
func (c *conversation) former() *Former {
	if isUsableID(c.id) {
		return &Former{id: c.id}
	}
	return &Former{id: c.fingerprintOf(c.unsplitSteps()), fromContent: true}
}

// unsplitSteps has each message in the user's role whole, with what the client added.
func (c *conversation) unsplitSteps() (steps []step) {
	for _, s := range c.steps {
		if s.unsplit != nil {
			steps = append(steps, step{body: &eventlog.UserSpoke{Content: *s.unsplit}})
		} else if !s.isRest {
			steps = append(steps, s)
		}
	}
	return steps
}

// formerOfRows reads the rows of a dump as one conversation, in the file's order.
func (d *document) formerOfRows(items []value) (*Former, error) {
	c := newConversation(formatOpenAI)
	for _, item := range items {
		var m message
		if err := d.decode(item, &m); err != nil {
			return nil, err
		}
		c.addMessage(&m)
	}
	return c.former(), nil
}

// nameFormers gives each of a file's sessions its former ones. Those with one id were numbered, as sessions still are.
func nameFormers(sessions []Session, conversations []*conversation) {
	seen, current := map[string]int{}, map[string]bool{}
	for i, c := range conversations {
		current[sessions[i].ID] = true
		for _, f := range c.formers {
			if f.heirs = append(f.heirs, sessions[i].ID); len(f.heirs) > 1 {
				continue
			}
			if seen[f.id]++; seen[f.id] > 1 {
				f.id = fmt.Sprintf("%s-%d", f.id, seen[f.id])
			}
		}
	}
	for i, c := range conversations {
		for _, f := range c.formers {
			if f.id != sessions[i].ID && (!f.fromContent || !current[f.id]) {
				sessions[i].Formers = append(sessions[i].Formers, *f)
			}
		}
	}
}

// retire supersedes a former session once the log has all its heirs, and gives them its labels.
// It reports whether it did so.
func (im *importer) retire(f Former) (retired bool, err error) {
	for n := 1; n <= maxVariants; n++ {
		sum, err := im.summary(variantID(f.id, n))
		if err != nil || sum == nil {
			return retired, err
		}
		if sum.Format == "" || sum.Labels[projector.LabelSuperseded] != "" {
			continue
		}
		heirs, err := im.heirsOf(f)
		if err != nil || heirs == nil {
			return retired, err
		}
		old, err := collect(sum.Session, im.log.Read(im.ctx, sum.Session, 0))
		if err != nil {
			return retired, err
		}
		if old.reader() < im.given.reader() && !slices.Contains(heirs, sum.Session) && (f.fromContent || isOlderReading(old, im.given)) {
			if err := im.handOver(old, heirs); err != nil {
				return retired, err
			}
			retired = true
		}
	}
	return retired, nil
}

// heirsOf returns the ids under which the log has a former session's heirs, or nil if it lacks one.
func (im *importer) heirsOf(f Former) (ids []string, err error) {
	for _, heir := range slices.Backward(f.heirs) { // The last is the likeliest to be missing.
		id := ""
		if heir == im.given.state.Session() {
			id = im.placed
		}
		for n := 1; n <= maxVariants && id == ""; n++ {
			sum, err := im.summary(variantID(heir, n))
			if err != nil || sum == nil {
				return nil, err
			} else if sum.Labels[projector.LabelSuperseded] == "" {
				id = sum.Session
			}
		}
		ids = append(ids, id)
	}
	slices.Reverse(ids)
	return ids, nil
}

// summary is nil if the log has no such session.
func (im *importer) summary(id string) (*projector.Summary, error) {
	head, err := im.log.Head(im.ctx, id)
	if errors.Is(err, eventlog.ErrPruned) || err == nil && head.Seq == 0 {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	sum, err := projector.Summarize(im.ctx, im.log, eventlog.Stream{Session: id, Head: head})
	return &sum, err
}
