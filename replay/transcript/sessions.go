package transcript

import (
	"fmt"
	"slices"

	"github.com/agentlog/agentlog/replay/transcript/internal/convo"
)

// sessionsOf gives each of a file's conversations a unique id, and turns it into events.
func sessionsOf(conversations []*convo.Conversation) ([]Session, error) {
	var sessions []Session
	seen, byID := map[string]int{}, map[string]*convo.Conversation{}
	for _, c := range conversations {
		c.Start.Prompt, c.Prompt = c.SystemPrompt(), nil
		id := c.ID
		if !convo.IsUsableID(id) {
			if c.Skim != nil {
				return nil, ErrCannotSkim
			}
			id = c.Fingerprint()
		}
		if c.LegacyIDs == nil {
			c.LegacyIDs = []*convo.LegacyID{{ID: id, FromContent: id != c.ID}}
			if id != c.ID && slices.ContainsFunc(c.Steps, func(s convo.Step) bool { return s.Unsplit != nil }) {
				c.LegacyIDs[0] = c.LegacyID()
			}
		}
		seen[id]++
		if seen[id] > 1 {
			id = fmt.Sprintf("%s-%d", id, seen[id])
		}
		events, err := c.Events(id)
		if err != nil {
			return nil, err
		}
		c.ID, byID[id] = id, c
		sessions = append(sessions, Session{ID: id, Events: events, Skimmed: c.Skim != nil})
	}
	for _, c := range conversations {
		c.LinkSubagents(byID)
	}
	assignFormers(sessions, conversations)
	return sessions, nil
}

// assignFormers gives each of a file's sessions its [Session.Formers]. The first release numbered the sessions that had
// the same id, so the legacy ids are numbered in the same way.
func assignFormers(sessions []Session, conversations []*convo.Conversation) {
	seen, current := map[string]int{}, map[string]bool{}
	for i, c := range conversations {
		current[sessions[i].ID] = true
		for _, f := range c.LegacyIDs {
			if f.Successors = append(f.Successors, sessions[i].ID); len(f.Successors) > 1 {
				continue
			}
			if seen[f.ID]++; seen[f.ID] > 1 {
				f.ID = fmt.Sprintf("%s-%d", f.ID, seen[f.ID])
			}
		}
	}
	for i, c := range conversations {
		for _, f := range c.LegacyIDs {
			if f.ID != sessions[i].ID && (!f.FromContent || !current[f.ID]) {
				sessions[i].Formers = append(sessions[i].Formers, Former{*f})
			}
		}
	}
}
