package explain

import (
	"regexp"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/tokencount"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay/explain/internal/search"
)

// leftOut stands in for a message that is left out, where the roles would otherwise not alternate.
const leftOut = "[left out]"

var paragraphBreak = regexp.MustCompile(`\n\s*\n`)

// piece is a part of the context, with all its text and the values of the call's arguments that are in that.
type piece struct {
	Part
	text   string
	values []string
}

// divided is a request that has been divided into parts, from any of which it can make a valid request again.
//
// The parts are in the order in which the search keeps them longest: the prompt, the tools, and then the messages from
// the latest back. So most of the requests that it makes are the recorded one with its oldest messages gone.
type divided struct {
	whole  projector.Request
	pieces []piece
	setup  int // how many pieces are of the prompt and the tools

	paragraphs []string       // each with the break after it; paragraph i is piece i
	tools      map[string]int // the piece of each tool, by its name
	pinned     []string       // the tools that every request defines, whose pieces are only their descriptions
	words      map[int]int    // the piece of what each message has besides calls and results, by the message's index
	calls      map[string]int // the piece of each call and its result, by the call's id
}

// divide takes a request apart. entries has one entry for each of its messages, and tool is the one that was called.
func divide(whole projector.Request, entries []fold.Entry, tool string) *divided {
	d := &divided{whole: whole, tools: map[string]int{}, words: map[int]int{}, calls: map[string]int{}}
	d.dividePrompt()
	d.divideTools(tool)
	d.setup = len(d.pieces)
	for i := range slices.Backward(whole.Messages) {
		d.divideMessage(i, &entries[i])
	}
	return d
}

func (d *divided) add(part Part, text string) int {
	d.pieces = append(d.pieces, piece{Part: part, text: text})
	return len(d.pieces) - 1
}

func (d *divided) dividePrompt() {
	prompt, start := d.whole.Prompt, 0
	for _, gap := range append(paragraphBreak.FindAllStringIndex(prompt, -1), []int{len(prompt), len(prompt)}) {
		if text := strings.TrimSpace(prompt[start:gap[0]]); text != "" {
			d.paragraphs, start = append(d.paragraphs, prompt[start:gap[1]]), gap[1]
			d.add(Part{Kind: KindPrompt, Paragraph: len(d.paragraphs)}, text)
		}
	}
}

// divideTools pins the tool that was called, and any that the settings force. If the model called a tool that it did not
// have, another is pinned, since providers refuse calls in a history without any tool.
func (d *divided) divideTools(called string) {
	if !defines(d.whole.Tools, called) {
		called = d.whole.Tools[0].Name
	}
	d.pinned = []string{called, d.whole.Settings.ToolChoice.Tool()}
	for _, def := range d.whole.Tools {
		if !slices.Contains(d.pinned, def.Name) {
			d.tools[def.Name] = d.add(Part{Kind: KindTool, Tool: def.Name}, strings.TrimSpace(def.Description+"\n"+def.Schema))
		} else if def.Description != "" {
			d.tools[def.Name] = d.add(Part{Kind: KindDescription, Tool: def.Name}, def.Description)
		}
	}
}

func defines(tools []eventlog.ToolDef, name string) bool {
	return slices.ContainsFunc(tools, func(def eventlog.ToolDef) bool { return def.Name == name })
}

// divideMessage must be called from the latest message back, so that it meets a result before its call.
func (d *divided) divideMessage(i int, entry *fold.Entry) {
	var words eventlog.Content
	for j, b := range slices.Backward(d.whole.Messages[i].Content) {
		switch {
		case b.Result != nil:
			part := Part{Kind: KindResult, Turn: entry.Turn, Event: entry.Seq}
			if entry.Kind == fold.KindResults && j < len(entry.Parts) {
				part.Event = entry.Parts[j].Source
			}
			d.calls[b.Result.Call] = d.add(part, textOf(b.Result.Content))
		case b.Call != nil:
			if _, answered := d.calls[b.Call.ID]; !answered {
				d.calls[b.Call.ID] = d.add(Part{Kind: KindResult, Turn: entry.Turn, Event: entry.Seq}, "")
			}
			p := &d.pieces[d.calls[b.Call.ID]]
			p.Tool, p.Args = b.Call.Tool, b.Call.Args
		case isWords(b):
			words = append(words, b)
		}
	}
	if slices.Reverse(words); len(words) > 0 {
		d.words[i] = d.add(Part{Kind: Kind(entry.Kind), Turn: entry.Turn, Event: entry.Seq}, textOf(words))
	}
}

func isWords(b eventlog.Block) bool { return b.Media != nil || strings.TrimSpace(b.Text) != "" }

func textOf(content eventlog.Content) string {
	var texts []string
	for _, b := range content {
		if b.Media != nil {
			texts = append(texts, strings.TrimSpace("[file] "+b.Media.Name))
		} else if b.Text != "" {
			texts = append(texts, b.Text)
		}
	}
	return strings.Join(texts, "\n")
}

// holders returns the pieces that have a value.
func (d *divided) holders(value string) (pieces []*piece) {
	has := finderOf(value)
	for i := range d.pieces {
		if p := &d.pieces[i]; has(p.text) || has(p.Args) {
			pieces = append(pieces, p)
		}
	}
	return pieces
}

// describe returns pieces as a report has them.
func (d *divided) describe(pieces []int) (parts []Part) {
	const mostTokens = 300
	for _, i := range pieces {
		p := d.pieces[i]
		p.Text, p.Args, p.Values = tokencount.Excerpt(p.text, mostTokens), tokencount.Excerpt(p.Args, mostTokens), p.values
		parts = append(parts, p.Part)
	}
	return parts
}

// valuesOf is what is left of a piece in the form [search.Values].
func (d *divided) valuesOf(piece int) string { return strings.Join(d.pieces[piece].values, "\n") }

// request makes the request that has each piece in the given form. It has no reasoning, whose signatures hold only for
// the context that they were made in.
func (d *divided) request(forms []search.Form) projector.Request {
	r := d.whole
	r.Prompt, r.Tools, r.Messages = d.prompt(forms), d.toolDefs(forms), d.messages(forms)
	if needsNewTurn(&r) {
		r.Messages = append(r.Messages,
			eventlog.Message{Role: eventlog.RoleAssistant, Content: eventlog.Text("(I have the results.)")},
			eventlog.Message{Role: eventlog.RoleUser, Content: eventlog.Text("(Go on with the task.)")})
	}
	r.Stale = len(r.Messages)
	// A tool choice forces no call in the middle of a task. Leaving out the latest calls must not make it force one.
	r.AfterInterim = r.AfterInterim || r.Settings.ToolChoice.Forces() && midTask(d.whole.Messages)
	return r
}

// needsNewTurn reports whether a request asks for a thinking budget in the middle of a turn. That is allowed only if the
// turn began with thinking, and ours have none.
func needsNewTurn(r *projector.Request) bool {
	return r.Settings.ThinkingBudget > 0 && lastRole(r.Messages) == eventlog.RoleTool
}

func midTask(messages []eventlog.Message) bool {
	for _, m := range slices.Backward(messages) {
		if m.Role == eventlog.RoleAssistant {
			return len(m.Content.Calls()) > 0
		}
	}
	return false
}

func (d *divided) prompt(forms []search.Form) string {
	var prompt strings.Builder
	for i, paragraph := range d.paragraphs {
		switch forms[i] {
		case search.In:
			prompt.WriteString(paragraph)
		case search.Values:
			prompt.WriteString(d.valuesOf(i) + "\n\n")
		}
	}
	return prompt.String()
}

func (d *divided) toolDefs(forms []search.Form) (defs []eventlog.ToolDef) {
	for _, def := range d.whole.Tools {
		switch piece, isPiece := d.tools[def.Name]; {
		case !isPiece || forms[piece] == search.In:
		case forms[piece] == search.Values:
			def.Description = d.valuesOf(piece)
		case slices.Contains(d.pinned, def.Name):
			def.Description = ""
		default:
			continue
		}
		defs = append(defs, def)
	}
	return defs
}

// messages returns the messages that are left. They begin with the user's, and end as the recorded ones do: with the
// user's if those did, and never with the model's.
func (d *divided) messages(forms []search.Form) (kept []eventlog.Message) {
	gap := true
	for i, m := range d.whole.Messages {
		switch m.Content = d.content(i, forms); {
		case len(m.Content) == 0:
			gap = true
		case gap:
			kept, gap = bridge(kept, m), false
		default:
			kept = append(kept, m)
		}
	}
	if last := lastRole(kept); last == "" || last == eventlog.RoleAssistant || last == eventlog.RoleTool && lastRole(d.whole.Messages) != last {
		kept = bridge(kept, standIn(eventlog.RoleUser))
	}
	return kept
}

// bridge appends a message after some that were left out, in such a way that the roles still alternate.
func bridge(kept []eventlog.Message, m eventlog.Message) []eventlog.Message {
	switch last := lastRole(kept); {
	case m.Role == eventlog.RoleAssistant && (last == "" || last == m.Role):
		kept = append(kept, standIn(eventlog.RoleUser))
	case m.Role != eventlog.RoleAssistant && m.Role != eventlog.RoleTool && last != "" && last != eventlog.RoleAssistant:
		kept = append(kept, standIn(eventlog.RoleAssistant))
	}
	return append(kept, m)
}

func standIn(role eventlog.Role) eventlog.Message {
	return eventlog.Message{Role: role, Content: eventlog.Text(leftOut)}
}

func lastRole(messages []eventlog.Message) eventlog.Role {
	if len(messages) == 0 {
		return ""
	}
	return messages[len(messages)-1].Role
}

// content returns what is left of message i. A call and its result stay or go together.
func (d *divided) content(i int, forms []search.Form) (content eventlog.Content) {
	valuesGiven := false
	for _, b := range d.whole.Messages[i].Content {
		piece := d.words[i]
		switch {
		case b.Call != nil:
			piece = d.calls[b.Call.ID]
		case b.Result != nil:
			piece = d.calls[b.Result.Call]
		case !isWords(b):
			continue
		}
		switch b.Opaque = nil; {
		case forms[piece] == search.Out:
			continue
		case forms[piece] == search.In:
		case b.Call != nil:
			b.Call = &eventlog.ToolCall{ID: b.Call.ID, ProviderID: b.Call.ProviderID, Tool: b.Call.Tool, Args: "{}"}
		case b.Result != nil:
			b.Result = &eventlog.ToolResult{Call: b.Result.Call, Outcome: b.Result.Outcome, Content: eventlog.Text(d.valuesOf(piece))}
		case valuesGiven:
			continue
		default:
			b, valuesGiven = eventlog.Block{Text: d.valuesOf(piece)}, true
		}
		content = append(content, b)
	}
	return content
}
