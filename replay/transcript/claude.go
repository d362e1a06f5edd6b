package transcript

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay/transcript/internal/jsonscan"
)

// claudeLine is one line of a Claude Code file. Most are bookkeeping, with no message.
type claudeLine struct {
	Type      scalar `json:"type"`
	Subtype   scalar `json:"subtype"`
	UUID      scalar `json:"uuid"`
	RequestID scalar `json:"requestId"`
	SessionID scalar `json:"sessionId"`
	AgentID   scalar `json:"agentId"`
	Timestamp scalar `json:"timestamp"`
	Cwd       scalar `json:"cwd"`
	CostUSD   scalar `json:"costUSD"`

	Result jsonscan.Value `json:"toolUseResult"`

	IsSidechain      scalar `json:"isSidechain"`
	IsCompactSummary scalar `json:"isCompactSummary"`
	claudeSource

	Compaction maybe[struct {
		Trigger scalar `json:"trigger"`
	}] `json:"compactMetadata"`
	Attachment maybe[struct {
		Type   scalar  `json:"type"`
		Mode   scalar  `json:"commandMode"`
		Prompt content `json:"prompt"`
		claudeSource
	}] `json:"attachment"`
}

// claudeReader takes lines in file order. Following parentUuid instead would drop parallel calls and their results.
type claudeReader struct {
	*conversation
	messages   int
	subagent   bool // the whole file is a subagent's
	turns      claudeReplies[*turn]
	seen       map[scalar]bool
	compaction *eventlog.Compacted // waits for its summary
}

func (d *document) claudeCode(lines iter.Seq[value]) ([]*conversation, error) {
	const usualLine, mostLines = 2 << 10, 1 << 16 // These only spare the map from growing.
	r := claudeReader{conversation: newConversation(formatClaude), seen: make(map[scalar]bool, min(d.size/usualLine, mostLines))}
	if d.skim {
		r.skim = &skimmer{needsResult: r.mayStartSubagent}
	}
	line, m := claudeLine{}, new(lineMessage) // These are large, so every line uses the same ones.
	for v := range lines {
		if string(d.member(v, "type").raw) == `"progress"` { // These are the commonest lines, and only repeat others.
			continue
		}
		line = claudeLine{}
		if err := d.decode(v, &line); err != nil {
			return nil, err
		}
		if line.UUID != "" && r.seen[line.UUID] { // resuming can write a line again
			continue
		}
		r.seen[line.UUID] = true
		if line.Type == "attachment" && line.Attachment.value.Type != "queued_command" && !r.isAside(&line) {
			var attached claudeAttachmentLine
			if err := d.decode(v, &attached); err != nil {
				return nil, err
			}
			r.addAttachment(&attached)
		}
		if line.Type != "user" && line.Type != "assistant" {
			r.bookkeeping(&line)
			continue
		}
		*m = lineMessage{message{content: content{skim: r.skim}}}
		body := struct {
			Message *lineMessage `json:"message"`
		}{m}
		if err := d.decode(v, &body); err != nil {
			return nil, err
		} else if body.Message == nil || body.Message.Role == "" {
			return nil, d.errorf(v.offset, "a line of type %s has no message", line.Type)
		}
		r.nameSubagents(line.Result, body.Message.content.blocks)
		r.message(&line, &body.Message.message)
	}
	if r.messages == 0 {
		return nil, nil
	}
	return []*conversation{r.conversation}, nil
}

func (r *claudeReader) bookkeeping(line *claudeLine) {
	switch at, queued := line.Timestamp.time(), &line.Attachment.value; {
	case r.isAside(line):
	case line.Subtype == "compact_boundary":
		r.compaction = &eventlog.Compacted{Why: string(line.Compaction.value.Trigger)}
		r.add(at, r.compaction)
	case queued.Type != "queued_command": // Such a message arrived during a turn.
	case queued.Mode != "" && queued.Mode != "prompt":
		r.addContext(at, eventlog.RoleUser, queued.Prompt.blocks)
	default:
		r.userContent(at, queued.Prompt.blocks, &queued.claudeSource)
	}
}

// isAside reports whether a line is a subagent's, written inline as Claude Code 1.0 did.
func (r *claudeReader) isAside(line *claudeLine) bool {
	return line.IsSidechain == "true" && r.messages > 0 && !r.subagent
}

func (r *claudeReader) message(line *claudeLine, m *message) {
	at, aside := line.Timestamp.time(), r.isAside(line)
	r.identify(line)
	r.changeDir(line.Cwd)
	if m.Role == "assistant" {
		m.Cost = line.CostUSD
		r.assistant(line, m, at, aside)
		return
	}
	r.turns.userLine(aside)
	for _, b := range m.content.blocks {
		if b.Result != nil && b.Result.Outcome == eventlog.OutcomeError {
			b.Result.Outcome = claudeErrorOutcome(b.Result.Content.Text())
		}
	}
	switch rest := r.takeResults(at, m.content.blocks); {
	case len(rest) == 0:
	case aside:
		r.add(at, &eventlog.Noted{About: "a message to a subagent", Content: rest})
	case line.IsCompactSummary == "true" && r.compaction != nil:
		r.compaction.Summary, r.compaction = rest, nil
	case line.IsCompactSummary == "true":
		r.add(at, &eventlog.Compacted{Summary: rest})
	default:
		r.userContent(at, rest, &line.claudeSource)
	}
}

// identify goes by the last line for the session id, since a resumed file begins with copies of older lines.
func (r *claudeReader) identify(line *claudeLine) {
	r.messages++
	if r.messages == 1 {
		r.subagent = line.IsSidechain == "true"
		r.project(line.Cwd)
	}
	if !r.subagent {
		r.id = cmp.Or(string(line.SessionID), r.id)
		return
	}
	r.start.Parent = string(line.SessionID)
	if line.AgentID != "" && strings.TrimPrefix(r.id, "agent-") != string(line.AgentID) {
		r.id = "agent-" + string(line.AgentID)
	}
}

func isCall(b eventlog.Block) bool { return b.Call != nil }

func (r *claudeReader) assistant(line *claudeLine, m *message, at eventlog.Time, aside bool) {
	if m.Model == "<synthetic>" { // the client wrote it
		r.addContext(at, eventlog.RoleAssistant, eventlog.Text(m.content.blocks.Text()))
		return
	}
	part := claudePart{
		message: string(m.ID), request: string(line.RequestID), uuid: string(line.UUID), at: at, aside: aside,
		input: cmp.Or(m.Usage.counts(), new(eventlog.Usage)).Input, calls: slices.ContainsFunc(m.content.blocks, isCall), final: m.StopReason != "",
	}
	t := r.turns.add(&part, func() *turn {
		t := r.beginTurn()
		t.aside, t.identity = aside, part.identity()
		return t
	})
	r.extend(t, m, at)
}
