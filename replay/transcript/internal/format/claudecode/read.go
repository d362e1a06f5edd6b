package claudecode

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/chatmsg"
	"github.com/agentlog/agentlog/internal/clients"
	"github.com/agentlog/agentlog/internal/jsonfile"
	"github.com/agentlog/agentlog/internal/jsonscan"
	"github.com/agentlog/agentlog/internal/loose"
	"github.com/agentlog/agentlog/internal/observed"
	"github.com/agentlog/agentlog/replay/transcript/internal/convo"
)

// fileLine is one line of a Claude Code file. Most are bookkeeping, with no message.
type fileLine struct {
	Type      loose.Scalar `json:"type"`
	Subtype   loose.Scalar `json:"subtype"`
	UUID      loose.Scalar `json:"uuid"`
	RequestID loose.Scalar `json:"requestId"`
	SessionID loose.Scalar `json:"sessionId"`
	AgentID   loose.Scalar `json:"agentId"`
	Timestamp loose.Scalar `json:"timestamp"`
	Cwd       loose.Scalar `json:"cwd"`
	CostUSD   loose.Scalar `json:"costUSD"`

	Result jsonscan.Value `json:"toolUseResult"`

	IsSidechain      loose.Scalar `json:"isSidechain"`
	IsCompactSummary loose.Scalar `json:"isCompactSummary"`
	author

	Compaction loose.Maybe[struct {
		Trigger loose.Scalar `json:"trigger"`
	}] `json:"compactMetadata"`
	Attachment loose.Maybe[struct {
		Type   loose.Scalar    `json:"type"`
		Mode   loose.Scalar    `json:"commandMode"`
		Prompt chatmsg.Content `json:"prompt"`
		author
	}] `json:"attachment"`
}

// reader takes the lines in the order of the file. Following parentUuid instead would drop parallel calls and their
// results.
type reader struct {
	*convo.Conversation
	messages   int
	subagent   bool // the whole file is a subagent's
	turns      replyJoiner[*observed.Turn]
	seen       map[loose.Scalar]bool
	compaction *eventlog.Compacted // the latest compaction, until its summary comes

	// These are large, so every line uses the same ones.
	line    fileLine
	message chatmsg.LineMessage
}

// newReader makes room for a file of a size.
func newReader(size int) *reader {
	const usualLine, mostLines = 2 << 10, 1 << 16
	return &reader{Conversation: convo.New(clients.ClaudeCode), seen: make(map[loose.Scalar]bool, min(size/usualLine, mostLines))}
}

func read(d *jsonfile.Document, lines iter.Seq[jsonfile.Value]) ([]*convo.Conversation, error) {
	r := newReader(d.Size)
	if d.Skim {
		r.Skim = &chatmsg.Skimmer{NeedsResult: r.mayStartSubagent}
	}
	for v := range lines {
		if err := r.ReadLine(d, v); err != nil {
			return nil, err
		}
	}
	if r.messages == 0 {
		return nil, nil
	}
	return []*convo.Conversation{r.Conversation}, nil
}

// ReadLine reads one line.
func (r *reader) ReadLine(d *jsonfile.Document, v jsonfile.Value) error {
	if string(d.Member(v, "type").Raw) == `"progress"` { // These are the commonest lines, and only repeat others.
		return nil
	}
	r.line = fileLine{}
	line := &r.line
	if err := d.Decode(v, line); err != nil {
		return err
	}
	if line.UUID != "" && r.seen[line.UUID] { // resuming can write a line again
		return nil
	}
	r.seen[line.UUID] = true
	if line.Type == "attachment" && line.Attachment.Value.Type != "queued_command" && !r.isAside(line) {
		var attached attachmentLine
		if err := d.Decode(v, &attached); err != nil {
			return err
		}
		addAttachment(r.Conversation, &attached)
	}
	if line.Type != "user" && line.Type != "assistant" {
		r.addBookkeeping(line)
		return nil
	}
	r.message = chatmsg.LineMessage{Message: chatmsg.Message{Content: chatmsg.Content{Skim: r.Skim}}}
	body := struct {
		Message *chatmsg.LineMessage `json:"message"`
	}{&r.message}
	if err := d.Decode(v, &body); err != nil {
		return err
	} else if body.Message == nil || body.Message.Role == "" {
		return d.Errorf(v.Offset, "a line of type %s has no message", line.Type)
	}
	r.addSubagents(line.Result, body.Message.Content.Blocks)
	r.addMessage(line, &body.Message.Message)
	return nil
}

// addBookkeeping handles a line with no message. Only a compaction and a queued message matter.
func (r *reader) addBookkeeping(line *fileLine) {
	switch at, queued := line.Timestamp.Time(), &line.Attachment.Value; {
	case r.isAside(line):
	case line.Subtype == "compact_boundary":
		r.compaction = &eventlog.Compacted{Why: string(line.Compaction.Value.Trigger)}
		r.Add(at, r.compaction)
	case queued.Type != "queued_command": // Such a message arrived during a turn.
	case queued.Mode != "" && queued.Mode != "prompt":
		r.AddContext(at, eventlog.RoleUser, queued.Prompt.Blocks)
	default:
		r.addUserContent(at, queued.Prompt.Blocks, &queued.author)
	}
}

// isAside reports whether a line is a subagent's, written inline as Claude Code 1.0 did.
func (r *reader) isAside(line *fileLine) bool {
	return line.IsSidechain == "true" && r.messages > 0 && !r.subagent
}

func (r *reader) addMessage(line *fileLine, m *chatmsg.Message) {
	at, aside := line.Timestamp.Time(), r.isAside(line)
	r.identify(line)
	r.ChangeDir(line.Cwd)
	if m.Role == "assistant" {
		m.Cost = line.CostUSD
		r.addAssistant(line, m, at, aside)
		return
	}
	r.turns.userLine(aside)
	for _, b := range m.Content.Blocks {
		if b.Result != nil && b.Result.Outcome == eventlog.OutcomeError {
			b.Result.Outcome = clients.ClaudeErrorOutcome(b.Result.Content.Text())
		}
	}
	switch rest := r.TakeResults(at, m.Content.Blocks); {
	case len(rest) == 0:
	case aside:
		r.Add(at, &eventlog.Noted{About: "a message to a subagent", Content: rest})
	case line.IsCompactSummary == "true" && r.compaction != nil:
		r.compaction.Summary, r.compaction = rest, nil
	case line.IsCompactSummary == "true":
		r.Add(at, &eventlog.Compacted{Summary: rest})
	default:
		r.addUserContent(at, rest, &line.author)
	}
}

// identify sets the session's id. The last line decides, since a resumed file begins with copies of older lines.
func (r *reader) identify(line *fileLine) {
	r.messages++
	if r.messages == 1 {
		r.subagent = line.IsSidechain == "true"
		r.SetProject(line.Cwd)
	}
	if !r.subagent {
		r.ID = cmp.Or(string(line.SessionID), r.ID)
		return
	}
	r.Start.Parent = string(line.SessionID)
	if line.AgentID != "" && strings.TrimPrefix(r.ID, "agent-") != string(line.AgentID) {
		r.ID = "agent-" + string(line.AgentID)
	}
}

func isCall(b eventlog.Block) bool { return b.Call != nil }

func (r *reader) addAssistant(line *fileLine, m *chatmsg.Message, at eventlog.Time, aside bool) {
	if m.Model == "<synthetic>" { // the client wrote it
		r.AddContext(at, eventlog.RoleAssistant, eventlog.Text(m.Content.Blocks.Text()))
		return
	}
	part := replyPart{
		message: string(m.ID), request: string(line.RequestID), uuid: string(line.UUID), at: at, aside: aside,
		input: cmp.Or(m.Usage.Counts(), new(eventlog.Usage)).Input, calls: slices.ContainsFunc(m.Content.Blocks, isCall), final: m.StopReason != "",
	}
	t := r.turns.add(&part, func() *observed.Turn {
		t := r.BeginTurn()
		t.Aside, t.Identity = aside, append(part.identity(), observed.MessageIdentity(string(line.SessionID), part.message, part.input)...)
		return t
	})
	r.ExtendTurn(t, m, at)
}
