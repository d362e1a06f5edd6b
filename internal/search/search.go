// Package search finds a text in the messages, calls, results and failures of sessions, for the terminal and the page.
//
// [Query.In] searches one session, and [Query.Each] a set of them. text.go has the rules by which a text is found.
package search

import (
	"cmp"
	"context"
	"hash/maphash"
	"iter"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/tally"
	"github.com/agentlog/agentlog/internal/timeline"
	"github.com/agentlog/agentlog/replay/source"
)

// Kind says which part of a turn has a match.
type Kind string

// The kinds.
const (
	User      Kind = "user"
	Assistant Kind = "assistant"
	Reasoning Kind = "reasoning"
	Arguments Kind = "arguments"
	Call      Kind = "call"    // the name of a tool that was called, if the arguments do not have the text too
	Failure   Kind = "failure" // the error of a model call
	Reason    Kind = "reason"  // why a person did something, a call was held, or a session was paused or stopped
	Result    Kind = "result"
	Context   Kind = "context" // what the program or a control told the model
)

// Match is the first place where one message, one call's arguments or one result has the text.
type Match struct {
	ID string
	// Source is the session's file or log. Only [Query.Each] sets it.
	Source string
	Turn   int
	// Seq is the number of the event.
	Seq  uint64
	Kind Kind
	// Tool is set if the match belongs to a call.
	Tool    string
	Excerpt Excerpt

	// keys are shared with the same match in every copy of the turn.
	keys []key
	hash uint64
}

// key identifies a text in a turn, by the identity of the turn's reply or else by its session and number.
type key struct {
	reply, session string
	turn           int
	kind           Kind
	hash           uint64
}

// part is one text of an event.
type part struct {
	kind       Kind
	tool, text string
	// edited is set for the arguments that a person has put in place of the model's.
	edited bool
}

// In returns the matches in one session, in order. With an error, it returns those that came before it.
func (q *Query) In(id string, events iter.Seq2[eventlog.Event, error]) (matches []Match, err error) {
	var (
		turns timeline.Timeline
		rows  tally.Fold
		event eventlog.Event
	)
	rowOfTurn := map[int]int{}
	for event, err = range events {
		if err != nil {
			break
		}
		step, known := turns.Add(event), len(rows.Rows)
		if rows.Apply(event); len(rows.Rows) > known {
			rowOfTurn[step.Turn] = known
		}
		for _, p := range partsOf(&step) {
			excerpt, found := q.find(p.kind, p.text)
			if !found && p.kind == Arguments && !p.edited {
				if excerpt, found = q.find(Call, p.tool); found {
					p.kind, excerpt.After = Call, excerpt.After+" "+oneLine(clip(p.text, charsAfter))
				}
			}
			if found && (p.kind != Reason || !repeats(matches, step.Turn, excerpt)) {
				matches = append(matches, Match{
					ID: id, Turn: step.Turn, Seq: event.Seq, Kind: p.kind, Tool: p.tool, Excerpt: excerpt,
					hash: maphash.String(q.seed, p.text),
				})
			}
		}
	}
	for i := range matches {
		var row tally.Row
		if at, replied := rowOfTurn[matches[i].Turn]; replied && at < len(rows.Rows) {
			row = rows.Rows[at]
		}
		matches[i].setKeys(row)
	}
	return matches, err
}

// repeats reports whether the latest match shows the same words, as when a session ends with the error of its model.
func repeats(matches []Match, turn int, e Excerpt) bool {
	if len(matches) == 0 {
		return false
	}
	last := matches[len(matches)-1]
	return last.Turn == turn && strings.HasPrefix(last.Excerpt.String(), e.String())
}

func (m *Match) setKeys(row tally.Row) {
	m.keys = []key{{session: cmp.Or(row.From, m.ID), turn: m.Turn, kind: m.Kind, hash: m.hash}}
	for _, identity := range row.Identity {
		m.keys = append(m.keys, key{reply: identity, kind: m.Kind, hash: m.hash})
	}
}

func partsOf(step *timeline.Step) (parts []part) {
	switch body := step.Body.(type) {
	case *eventlog.UserSpoke:
		return []part{{kind: User, text: body.Content.Text()}}
	case *eventlog.Noted:
		return []part{{kind: Context, text: body.Content.Text()}}
	case *eventlog.ReplyExtended:
		return partsOf(&timeline.Step{Event: eventlog.Event{Body: &body.More}})
	case *eventlog.ModelReplied:
		for _, block := range body.Content {
			switch {
			case block.Call != nil:
				parts = append(parts, part{kind: Arguments, tool: block.Call.Tool, text: block.Call.Args})
			case block.Reasoning != nil:
				parts = append(parts, part{kind: Reasoning, text: block.Reasoning.Text})
			default:
				parts = append(parts, part{kind: Assistant, text: block.Text})
			}
		}
		return parts
	}
	p := otherPart(step.Body)
	if call := step.NamedCall(); call != nil {
		if p.tool = call.Tool; p.kind == Context {
			p.kind = Result
		}
	}
	if approval, ok := step.Body.(*eventlog.ApprovalGiven); ok && approval.Args != "" {
		parts = append(parts, part{kind: Arguments, tool: p.tool, text: approval.Args, edited: true})
	}
	return append(parts, p, part{kind: Reason, tool: p.tool, text: reasonGiven(step.Body)})
}

// reasonGiven returns the reason that a person gave with a request.
func reasonGiven(body eventlog.Body) string {
	switch body := body.(type) {
	case *eventlog.ApprovalGiven:
		return body.Why
	case *eventlog.DoubtResolved:
		return body.Why
	case *eventlog.CallCompleted:
		return body.Why
	case *eventlog.PauseRequested:
		return body.Why
	case *eventlog.Resumed:
		return body.Why
	case *eventlog.StopRequested:
		return body.Why
	case *eventlog.Amended:
		return body.Why
	case *eventlog.Struck:
		return body.Why
	case *eventlog.FactJudged:
		return body.Why
	case *eventlog.Forked:
		return body.Why
	case *eventlog.Labelled:
		return body.Why
	}
	return ""
}

// otherPart returns the text of an event that is no message of the user's or the model's.
func otherPart(body eventlog.Body) part {
	reason := func(text string) part { return part{kind: Reason, text: text} }
	switch body := body.(type) {
	case *eventlog.ModelFailed:
		if body.Received != nil {
			return part{kind: Failure, text: strings.TrimSpace(body.Error + " " + body.Received.Text)}
		}
		return part{kind: Failure, text: body.Error}
	case *eventlog.AuxCallFailed:
		return part{kind: Failure, text: body.Message}
	case *eventlog.CallHeld:
		return reason(body.Message)
	case *eventlog.CallDoubted:
		return reason(body.Message)
	case *eventlog.Paused:
		return reason(body.Message)
	case *eventlog.Ended:
		return reason(body.Message)
	}
	return part{kind: Context, text: fold.TextOf(body)}
}

// Outcome says how a search of many sessions went.
type Outcome struct {
	// Sessions counts those that were searched, and Matches what was found.
	Sessions, Matches int
	// Copies counts the matches that were left out because an earlier session had the same turn.
	Copies int
	// More is set if the limit ended the search.
	More  bool
	Notes source.Notes
}

// Each searches a set in parallel, and calls use with each session's matches as soon as those of the sessions before
// it have been used. It stops after limit matches, unless that is zero. A turn that several sessions hold, as after a
// fork or in a resumed transcript, is reported for the first of them.
func (q *Query) Each(ctx context.Context, set *source.Set, limit int, use func([]Match) error) (o Outcome, err error) {
	type searched struct {
		matches []Match
		err     error
	}
	work := func(r *source.Recording) searched {
		matches, err := q.In(r.ID, r.Events(ctx))
		for i := range matches {
			matches[i].Source = r.Source
		}
		if err != nil {
			err = r.Broken(err)
		}
		return searched{matches, err}
	}
	seen := map[key]int{}
	o.Notes, err = source.Map(ctx, set, work, func(s searched) error {
		o.Sessions++
		fresh := withoutCopies(s.matches, seen, o.Sessions)
		o.Copies += len(s.matches) - len(fresh)
		if o.More = limit > 0 && o.Matches+len(fresh) > limit; o.More {
			fresh, s.err = fresh[:limit-o.Matches], source.ErrStop
		}
		if o.Matches += len(fresh); len(fresh) > 0 {
			return cmp.Or(use(fresh), s.err)
		}
		return s.err
	})
	return o, err
}

// withoutCopies drops the matches that an earlier session had. seen has the number of the first session with each key.
func withoutCopies(matches []Match, seen map[key]int, session int) (fresh []Match) {
	for _, m := range matches {
		copied := false
		for _, k := range m.keys {
			seen[k] = cmp.Or(seen[k], session)
			copied = copied || seen[k] != session
		}
		if !copied {
			fresh = append(fresh, m)
		}
	}
	return fresh
}
