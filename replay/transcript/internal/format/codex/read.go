package codex

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/chatmsg"
	"github.com/agentlog/agentlog/internal/clients"
	"github.com/agentlog/agentlog/internal/jsonfile"
	"github.com/agentlog/agentlog/internal/loose"
	"github.com/agentlog/agentlog/internal/observed"
	"github.com/agentlog/agentlog/replay/transcript/internal/convo"
	"github.com/agentlog/agentlog/replay/transcript/internal/respitem"
)

// fileLine is one line of a rollout. The first versions wrote a bare header and bare items, with no payload.
type fileLine struct {
	Type      loose.Scalar `json:"type"`
	Timestamp loose.Scalar `json:"timestamp"`
	ID        loose.Scalar `json:"id"`
	Payload   loose.Maybe[*struct {
		Type   loose.Scalar `json:"type"`
		TurnID loose.Scalar `json:"turn_id"`
		Model  loose.Scalar `json:"model"`
		Cwd    loose.Scalar `json:"cwd"`
	}] `json:"payload"`
}

type sessionMeta struct {
	ID         loose.Scalar `json:"id"`
	ForkedFrom loose.Scalar `json:"forked_from_id"`
	Parent     loose.Scalar `json:"parent_thread_id"` // Reviewers, which no call spawns, have only this.
	Cwd        loose.Scalar `json:"cwd"`
	Timestamp  loose.Scalar `json:"timestamp"`
	// HistoryBase is set in a revert or a fork whose earlier turns are in another file.
	HistoryBase loose.Maybe[*struct{}] `json:"history_base"`
	// Instructions are the user's own, which most versions repeat in a message.
	Instructions loose.Scalar `json:"instructions"`
	Base         loose.Maybe[struct {
		Text loose.Scalar `json:"text"`
	}] `json:"base_instructions"`
	Source loose.Maybe[struct {
		Subagent struct {
			Spawn struct {
				Parent loose.Scalar `json:"parent_thread_id"`
			} `json:"thread_spawn"`
		} `json:"subagent"`
	}] `json:"source"`
}

type tokenCount struct {
	Info struct {
		Total chatmsg.Usage `json:"total_token_usage"`
		Last  chatmsg.Usage `json:"last_token_usage"`
	} `json:"info"`
}

type compactedPayload struct {
	Message loose.Scalar   `json:"message"`
	History []chatmsg.Item `json:"replacement_history"`
}

// reader takes the model's history from the response items. The event lines repeat that history, and are used only for
// usage and to confirm what was typed.
type reader struct {
	respitem.Reader
	meter    meter
	header   sessionMeta
	threads  map[loose.Scalar]bool // the session, and those that it is a fork of or forks into
	tasks    map[loose.Scalar]bool
	task     loose.Scalar // the task that is under way
	inherits bool         // the running total of tokens is still that of the file that this one continues
	copying  bool         // a fork is repeating a task that the file has had
}

func newReader() *reader {
	return &reader{Reader: respitem.Reader{Conversation: convo.New(clients.Codex)}, threads: map[loose.Scalar]bool{}, tasks: map[loose.Scalar]bool{}}
}

func read(d *jsonfile.Document, lines iter.Seq[jsonfile.Value]) (all []*convo.Conversation, err error) {
	r := newReader()
	for v := range lines {
		meta, err := r.readLine(d, v)
		if err != nil {
			return nil, err
		}
		if r.isAnother(&meta) { // files were joined end to end
			all, r = append(all, r.finish()...), newReader()
		}
		r.identify(&meta)
	}
	return append(all, r.finish()...), nil
}

// readLine reads one line. If that is a header, it only returns it.
func (r *reader) readLine(d *jsonfile.Document, v jsonfile.Value) (meta sessionMeta, err error) {
	var line fileLine
	switch err = d.Decode(v, &line); {
	case err != nil:
	case line.Type == "session_meta":
		meta, err = payloadOf[sessionMeta](d, v)
	case line.Type == "" && line.ID != "":
		err = d.Decode(v, &meta)
	default:
		err = r.read(d, v, &line)
	}
	return meta, err
}

func payloadOf[T any](d *jsonfile.Document, line jsonfile.Value) (payload T, err error) {
	var body struct {
		Payload *T `json:"payload"`
	}
	if err := d.Decode(line, &body); err != nil {
		return payload, err
	} else if body.Payload == nil {
		return payload, d.Errorf(line.Offset, "the line has no payload")
	}
	return *body.Payload, nil
}

func (m *sessionMeta) parent() loose.Scalar {
	return cmp.Or(m.Source.Value.Subagent.Spawn.Parent, m.Parent)
}

// isAnother reports whether a header begins an unrelated session.
func (r *reader) isAnother(meta *sessionMeta) bool {
	isFork := r.threads[meta.ForkedFrom] && meta.parent() == ""
	return meta.ID != "" && r.ID != "" && !r.threads[meta.ID] && !isFork
}

// identify takes a header. The first one names the session, since a fork's header is followed by a copy of its
// parent's.
func (r *reader) identify(meta *sessionMeta) {
	if meta.ID == "" {
		return
	}
	r.threads[meta.ID] = true
	if meta.ForkedFrom != "" {
		r.threads[meta.ForkedFrom] = true
	}
	if meta.HistoryBase.Value != nil {
		r.continueFrom(meta)
	}
	if r.ID == "" {
		r.ID, r.Start.Parent = string(meta.ID), string(meta.parent())
		r.header, r.Start.Prompt = *meta, string(meta.Base.Value.Text)
		r.SetProject(meta.Cwd)
		r.SetFolder(meta.Cwd)
		r.SetLabel("forked_from", meta.ForkedFrom)
	}
}

func (r *reader) read(d *jsonfile.Document, v jsonfile.Value, line *fileLine) error {
	at, event := line.Timestamp.Time(), line.Payload.Value
	if event != nil && !r.copying {
		r.addSpawned(v, event.Type)
	}
	switch isEvent := event != nil && line.Type == "event_msg"; {
	case isEvent && (event.Type == "task_started" || event.Type == "turn_started"):
		r.copying, r.tasks[event.TurnID] = r.tasks[event.TurnID] && event.TurnID != "", true
		r.nextRequest()
		r.task, r.meter.inherited = event.TurnID, r.header.inherits(event.TurnID)
	case isEvent && event.Type == "thread_rolled_back": // even among copied tasks, since it may be the fork's own
		r.nextRequest()
		r.Add(at, observed.UndoNote("a rollback"))
	case r.copying:
	case isEvent && event.Type == "turn_aborted":
		r.nextRequest()
	case isEvent && event.Type == "user_message":
		said, err := payloadOf[struct {
			Message loose.Scalar `json:"message"`
		}](d, v)
		r.confirmTyped(string(said.Message))
		return err
	case isEvent && event.Type == "token_count":
		count, err := payloadOf[tokenCount](d, v)
		r.inherit(count.Info.Total.Counts())
		r.meter.count(count.Info.Total.Counts(), count.Info.Last.Counts())
		return err
	case event != nil && line.Type == "token_usage_record":
		record, err := payloadOf[usageRecord](d, v)
		r.meter.record(&record)
		return err
	case event != nil && line.Type == "turn_context":
		r.Model, r.task = cmp.Or(event.Model, r.Model), cmp.Or(event.TurnID, r.task)
		r.SetFolder(event.Cwd)
		r.Start.Model = cmp.Or(r.Start.Model, string(r.Model))
		r.nextRequest()
	case line.Type == "compacted":
		compaction, err := payloadOf[compactedPayload](d, v)
		r.nextRequest()
		r.Add(at, compaction.event())
		return err
	case line.Type == "response_item":
		it, err := payloadOf[chatmsg.Item](d, v)
		if err == nil {
			r.addHistoryItem(at, &it)
		}
		return err
	case line.Type != "" && !jsonfile.KeysOf(v)["payload"]:
		var it chatmsg.Item
		if err := d.Decode(v, &it); err != nil {
			return err
		}
		r.addHistoryItem(at, &it)
	}
	return nil
}

// nextRequest ends the current reply.
func (r *reader) nextRequest() {
	r.Run = nil
	r.meter.nextRequest()
}

func (r *reader) addHistoryItem(at eventlog.Time, it *chatmsg.Item) {
	switch m, before := it.Message, r.Latest; {
	case m != nil && m.Role == "user":
		r.Run = nil
		r.readEnvironment(m.Content.Blocks)
		r.addUserItem(at, m)
	case m != nil && m.IsResult():
		m.Outcome = loose.Scalar(clients.CodexOutcome(m.Content.Blocks.Text()))
		r.AddItem(at, it)
	default:
		if m != nil && m.Role == "developer" {
			m.Injected = "true"
		}
		if r.AddItem(at, it); r.Latest != before {
			r.inherits = false
			r.Latest.Task = string(r.task)
			r.meter.began(r.Latest)
		}
	}
}

// event converts a compaction, with what can be read of the new history. Later versions have the summary only in
// encrypted form.
func (c *compactedPayload) event() *eventlog.Compacted {
	compacted := new(eventlog.Compacted)
	for _, it := range c.History {
		if it.Message == nil {
			compacted.Why = "part of what replaced the history cannot be read"
			continue
		}
		compacted.Summary = append(compacted.Summary, eventlog.Text(it.Message.Content.Blocks.Text())...)
	}
	if !strings.Contains(compacted.Summary.Text(), string(c.Message)) {
		compacted.Summary = append(compacted.Summary, eventlog.Text(string(c.Message))...)
	}
	return compacted
}

func (r *reader) finish() []*convo.Conversation {
	if len(r.Steps) == 0 {
		return nil
	}
	r.Steps[0].At = cmp.Or(r.Steps[0].At, r.header.Timestamp.Time()) // the first versions have no other time
	identifyReplies(r.Conversation, new(observed.TaskReplies))
	instructions := string(r.header.Instructions)
	repeated := slices.ContainsFunc(r.Steps, func(s convo.Step) bool {
		added, ok := s.Body.(*eventlog.ContextAdded)
		return ok && strings.Contains(added.Content.Text(), strings.TrimSpace(instructions))
	})
	if !repeated {
		r.Prompt = append(r.Prompt, eventlog.Text(instructions)...)
	}
	if totals := r.meter.finish(); totals != nil {
		r.Add(0, totals)
	}
	return []*convo.Conversation{r.Conversation}
}

// continueFrom takes the header of a file whose history begins in another file. If the files were joined end to end,
// that may be the one just read.
func (r *reader) continueFrom(meta *sessionMeta) {
	r.nextRequest()
	if r.inherits = true; r.ID == string(meta.ID) && len(r.Steps) > 0 {
		r.Add(meta.Timestamp.Time(), observed.UndoNote(observed.AboutRevert))
	}
}

// inherit keeps the earlier file's last count of tokens from being counted again. Codex repeats that count before the
// first reply.
func (r *reader) inherit(total *eventlog.Usage) {
	if r.inherits && total != nil {
		r.meter.total, r.inherits = *total, false
	}
}
