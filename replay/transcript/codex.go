package transcript

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
)

// codexLine is one line of a rollout. The first versions wrote a bare header and bare items, with no payload.
type codexLine struct {
	Type      scalar `json:"type"`
	Timestamp scalar `json:"timestamp"`
	ID        scalar `json:"id"`
	Payload   maybe[*struct {
		Type   scalar `json:"type"`
		TurnID scalar `json:"turn_id"`
		Model  scalar `json:"model"`
		Cwd    scalar `json:"cwd"`
	}] `json:"payload"`
}

type codexMeta struct {
	ID         scalar `json:"id"`
	ForkedFrom scalar `json:"forked_from_id"`
	Parent     scalar `json:"parent_thread_id"` // Reviewers, which no call spawns, have only this.
	Cwd        scalar `json:"cwd"`
	Timestamp  scalar `json:"timestamp"`
	// HistoryBase is set in a revert or a fork whose earlier turns are in another file.
	HistoryBase maybe[*struct{}] `json:"history_base"`
	// Instructions are the user's own, which most versions repeat in a message.
	Instructions scalar `json:"instructions"`
	Base         maybe[struct {
		Text scalar `json:"text"`
	}] `json:"base_instructions"`
	Source maybe[struct {
		Subagent struct {
			Spawn struct {
				Parent scalar `json:"parent_thread_id"`
			} `json:"thread_spawn"`
		} `json:"subagent"`
	}] `json:"source"`
}

type codexTokens struct {
	Info struct {
		Total usage `json:"total_token_usage"`
		Last  usage `json:"last_token_usage"`
	} `json:"info"`
}

type codexCompaction struct {
	Message scalar `json:"message"`
	History []item `json:"replacement_history"`
}

// codexReader takes the model's history from the items. The events repeat it, and serve only for usage and to tell what was typed.
type codexReader struct {
	itemReader
	meter    codexMeter
	header   codexMeta
	threads  map[scalar]bool // the session, and those that it is a fork of or forks into
	tasks    map[scalar]bool
	task     scalar // that is under way
	inherits bool   // the running total of tokens is still that of the file that this one goes on from
	copying  bool   // a fork is repeating a task that the file has had
}

func newCodexReader() *codexReader {
	return &codexReader{itemReader: itemReader{conversation: newConversation(formatCodex)}, threads: map[scalar]bool{}, tasks: map[scalar]bool{}}
}

func (d *document) codex(lines iter.Seq[value]) (all []*conversation, err error) {
	r := newCodexReader()
	for v := range lines {
		var (
			line codexLine
			meta codexMeta
		)
		if err := d.decode(v, &line); err != nil {
			return nil, err
		}
		switch {
		case line.Type == "session_meta":
			meta, err = payloadOf[codexMeta](d, v)
		case line.Type == "" && line.ID != "":
			err = d.decode(v, &meta)
		default:
			err = r.read(d, v, &line)
		}
		if err != nil {
			return nil, err
		}
		if r.isAnother(&meta) { // files were joined end to end
			all, r = append(all, r.finish()...), newCodexReader()
		}
		r.identify(&meta)
	}
	return append(all, r.finish()...), nil
}

func payloadOf[T any](d *document, line value) (payload T, err error) {
	var body struct {
		Payload *T `json:"payload"`
	}
	if err := d.decode(line, &body); err != nil {
		return payload, err
	} else if body.Payload == nil {
		return payload, d.errorf(line.offset, "the line has no payload")
	}
	return *body.Payload, nil
}

func (m *codexMeta) parent() scalar { return cmp.Or(m.Source.value.Subagent.Spawn.Parent, m.Parent) }

func (r *codexReader) isAnother(meta *codexMeta) bool {
	isFork := r.threads[meta.ForkedFrom] && meta.parent() == ""
	return meta.ID != "" && r.id != "" && !r.threads[meta.ID] && !isFork
}

// identify goes by the first header, since a fork's is followed by a copy of its parent's.
func (r *codexReader) identify(meta *codexMeta) {
	if meta.ID == "" {
		return
	}
	r.threads[meta.ID] = true
	if meta.ForkedFrom != "" {
		r.threads[meta.ForkedFrom] = true
	}
	if meta.HistoryBase.value != nil {
		r.continueFrom(meta)
	}
	if r.id == "" {
		r.id, r.start.Parent = string(meta.ID), string(meta.parent())
		r.header, r.start.Prompt = *meta, string(meta.Base.value.Text)
		r.project(meta.Cwd)
		r.workIn(meta.Cwd)
		r.label("forked_from", meta.ForkedFrom)
	}
}

func (r *codexReader) read(d *document, v value, line *codexLine) error {
	at, event := line.Timestamp.time(), line.Payload.value
	if event != nil && !r.copying {
		r.nameSpawned(v, event.Type)
	}
	switch isEvent := event != nil && line.Type == "event_msg"; {
	case isEvent && (event.Type == "task_started" || event.Type == "turn_started"):
		r.copying, r.tasks[event.TurnID] = r.tasks[event.TurnID] && event.TurnID != "", true
		r.nextRequest()
		r.task, r.meter.inherited = event.TurnID, r.header.inherits(event.TurnID)
	case isEvent && event.Type == "thread_rolled_back": // even among copied tasks, since it may be the fork's own
		r.nextRequest()
		r.add(at, &eventlog.Noted{About: "a rollback", Content: eventlog.Text("The latest turns were undone."), Cut: true})
	case r.copying:
	case isEvent && event.Type == "turn_aborted":
		r.nextRequest()
	case isEvent && event.Type == "user_message":
		said, err := payloadOf[struct {
			Message scalar `json:"message"`
		}](d, v)
		r.confirmTyped(string(said.Message))
		return err
	case isEvent && event.Type == "token_count":
		count, err := payloadOf[codexTokens](d, v)
		r.inherit(count.Info.Total.counts())
		r.meter.count(count.Info.Total.counts(), count.Info.Last.counts())
		return err
	case event != nil && line.Type == "token_usage_record":
		record, err := payloadOf[codexRecord](d, v)
		r.meter.record(&record)
		return err
	case event != nil && line.Type == "turn_context":
		r.model, r.task = cmp.Or(event.Model, r.model), cmp.Or(event.TurnID, r.task)
		r.workIn(event.Cwd)
		r.start.Model = cmp.Or(r.start.Model, string(r.model))
		r.nextRequest()
	case line.Type == "compacted":
		compaction, err := payloadOf[codexCompaction](d, v)
		r.nextRequest()
		r.add(at, compaction.event())
		return err
	case line.Type == "response_item":
		it, err := payloadOf[item](d, v)
		if err == nil {
			r.addCodexItem(at, &it)
		}
		return err
	case line.Type != "" && !keysOf(v)["payload"]:
		var it item
		if err := d.decode(v, &it); err != nil {
			return err
		}
		r.addCodexItem(at, &it)
	}
	return nil
}

func (r *codexReader) nextRequest() {
	r.run = nil
	r.meter.nextRequest()
}

func (r *codexReader) addCodexItem(at eventlog.Time, it *item) {
	switch m, before := it.message, r.latest; {
	case m != nil && m.Role == "user":
		r.run = nil
		r.readEnvironment(m.content.blocks)
		r.addUserMessage(at, m)
	case m != nil && m.isResult():
		m.Outcome = scalar(codexOutcome(m.content.blocks.Text()))
		r.addItem(at, it)
	default:
		if m != nil && m.Role == "developer" {
			m.Injected = "true"
		}
		if r.addItem(at, it); r.latest != before {
			r.inherits = false
			r.latest.task = string(r.task)
			r.meter.began(r.latest)
		}
	}
}

// event keeps what can be read of the new history. Later versions have the summary only in encrypted form.
func (c *codexCompaction) event() *eventlog.Compacted {
	compacted := new(eventlog.Compacted)
	for _, it := range c.History {
		if it.message == nil {
			compacted.Why = "part of what replaced the history cannot be read"
			continue
		}
		compacted.Summary = append(compacted.Summary, eventlog.Text(it.message.content.blocks.Text())...)
	}
	if !strings.Contains(compacted.Summary.Text(), string(c.Message)) {
		compacted.Summary = append(compacted.Summary, eventlog.Text(string(c.Message))...)
	}
	return compacted
}

func (r *codexReader) finish() []*conversation {
	if len(r.steps) == 0 {
		return nil
	}
	r.steps[0].at = cmp.Or(r.steps[0].at, r.header.Timestamp.time()) // the first versions have no other time
	r.identifyCodexReplies()
	instructions := string(r.header.Instructions)
	repeated := slices.ContainsFunc(r.steps, func(s step) bool {
		added, ok := s.body.(*eventlog.ContextAdded)
		return ok && strings.Contains(added.Content.Text(), strings.TrimSpace(instructions))
	})
	if !repeated {
		r.prompt = append(r.prompt, eventlog.Text(instructions)...)
	}
	if totals := r.meter.finish(); totals != nil {
		r.add(0, totals)
	}
	return []*conversation{r.conversation}
}
