package web

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view/sessionview"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
)

const messagesPerPage = 50

// turnPage is the state and the request as they were when the model was asked.
type turnPage struct {
	Session, Back  string
	Turn           int
	Earlier, Later string
	Tiles          []tile
	// Fidelity says whether the rebuilt request is known to match the one that was sent.
	Fidelity screen.Span
	LeftOut  []screen.Span
	State    *screen.Page
	Policy   string
	Prompt   string
	Tools    []eventlog.ToolDef
	Messages []message
	Pager    pager
}

type message struct {
	sessionview.ContextItem
	Role string
	excerpt
}

func (s *site) turn(v *pageRequest) error {
	id := v.PathValue("id")
	turn, err := parseOrdinal(v.PathValue("turn"))
	if err != nil {
		return err
	}
	page, mark, from := turnPage{Session: id, Turn: turn, Back: turnPath(id, turn, nil)}, turnInfo{}, snapshot{}
	err = s.outlines.with(v.Context(), id, func(o *outline) error {
		pathIfAsked := func(turn int) string {
			if turn < 1 || turn > len(o.turns) || o.turns[turn-1].asked == 0 {
				return ""
			}
			return requestPath(id, turn)
		}
		if pathIfAsked(turn) == "" {
			return notFound("The model was not asked in turn %d of this session.", turn)
		}
		mark, page.Earlier, page.Later = o.turns[turn-1], pathIfAsked(turn-1), pathIfAsked(turn+1)
		from = o.snapshotBefore(mark.asked)
		return nil
	})
	if err != nil {
		return err
	}
	state, asked, err := s.stateAt(v, from, mark.asked)
	if err != nil {
		return err
	}
	page.fill(state, mark, asked)
	items := sessionview.ContextOf(state).Items
	if items, page.Pager, err = paged(v, "Messages", items, messagesPerPage, latest); err != nil {
		return err
	}
	for _, item := range items {
		page.Messages = append(page.Messages, messageOf(id, item))
	}
	return show(v, frame{Title: fmt.Sprint("Turn ", turn, " of ", id), Section: "sessions"}, "turn", page)
}

// stateAt folds a session up to event seq, which asks the model.
func (s *site) stateAt(v *pageRequest, from snapshot, seq uint64) (*fold.State, *eventlog.ModelAsked, error) {
	state, err := fold.Restore(from.state)
	if err != nil {
		state = fold.New(v.PathValue("id"))
	}
	for e, err := range prefetchEvents(v.Context(), s.Log, state.Session(), state.Head().Seq) {
		if err == nil {
			err = state.Apply(e)
		}
		if asked, ok := e.Body.(*eventlog.ModelAsked); err != nil || ok && e.Seq == seq {
			return state, asked, err
		}
	}
	return nil, nil, notFound("The session has changed meanwhile.")
}

func (p *turnPage) fill(s *fold.State, mark turnInfo, asked *eventlog.ModelAsked) {
	request, size := (*projector.State)(s).Request(), tile{Name: "Context", Value: screen.Number(mark.tokens), Note: "tokens, estimated"}
	if mark.reported {
		size.Note = "tokens, as reported"
	}
	if mark.window > 0 {
		size.Note += "; " + screen.Percent(mark.tokens, mark.window) + " of the window"
	}
	p.Tiles = []tile{
		size, {Name: "Messages", Value: screen.Number(len(request.Messages))}, {Name: "Tools", Value: screen.Number(len(request.Tools))},
	}
	p.State, p.Policy, p.Prompt, p.Tools = sessionview.Checkpoint(s), policyText(s.Policy()), request.Prompt, request.Tools
	p.State.Blocks = p.State.Blocks[1:] // The web page has a heading of its own.
	for _, text := range mark.leftOut {
		p.LeftOut = append(p.LeftOut, screen.Caution(text))
	}
	name := cmp.Or(asked.Model, s.Model(), "unknown")
	if settings := sessionview.SettingsText(s.Settings()); settings != "" {
		name += ", with " + settings
	}
	switch model := "the model (" + name + ")"; {
	case mark.bySubagent:
		p.Fidelity = screen.Caution("This turn is a subagent's, and its request was not recorded. What follows is the main conversation's context.")
	case asked.Digest == "":
		p.Fidelity = screen.Caution("Rebuilt from a transcript, which may lack parts of what " + model + " was sent.")
	case asked.Digest == s.Digest():
		p.Fidelity = screen.Good("Rebuilt from the log. It matches the digest that was recorded when " + model + " was asked.")
	default:
		p.Fidelity = screen.Bad("Rebuilt from the log, but it does not match the recorded digest: " + model + " was sent something else.")
	}
}

func messageOf(session string, item sessionview.ContextItem) message {
	m := message{ContextItem: item, Role: strings.NewReplacer("results", "result", "reply", "model").Replace(string(item.Kind))}
	m.excerpt = excerpt{Text: sessionview.PlainText(item.Content)}
	if item.Event != nil && !item.Clipped { // A clipped item gets no link, since its event holds more than the model saw.
		m.excerpt = excerptOf(m.Text, session, *item.Event)
	}
	return m
}

type eventPage struct {
	Session, Kind string
	Seq           int
	At            eventlog.Time
	Text, JSON    string
}

// event shows one event in full, which the other pages shorten.
func (s *site) event(v *pageRequest) error {
	seq, err := parseOrdinal(v.PathValue("seq"))
	if err != nil {
		return err
	}
	page := eventPage{Session: v.PathValue("id"), Seq: seq}
	for record, err := range s.Log.Read(v.Context(), page.Session, uint64(seq-1)) {
		if err != nil {
			return err
		}
		e, err := record.Decode()
		if err != nil {
			return err
		}
		line, err := eventlog.Line{Session: page.Session, Record: record}.MarshalJSON()
		if err != nil {
			return err
		}
		page.Kind, page.At, page.Text, page.JSON = e.Body.Kind(), e.At, fold.TextOf(e.Body), indented(string(line))
		return show(v, frame{Title: fmt.Sprint("Event ", seq, " of ", page.Session), Section: "sessions"}, "event", page)
	}
	return notFound("The session has no event %d.", seq)
}

// indented pretty-prints JSON, and returns any other text as it is.
func indented(text string) string {
	value := jsontext.Value(text)
	if value.Indent(jsontext.WithIndent("  ")) != nil {
		return text
	}
	return string(value)
}
