package transcript

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/agentlog/agentlog/replay/transcript/internal/otlp"
)

// Traces are read in four steps:
//
//   - trace_spans.go finds the operations, which are the spans of model requests, tools and agents. trace_attributes.go
//     and trace_messages.go read what each one holds.
//   - trace_twins.go makes one operation of those that two instrumentations recorded.
//   - trace_threads.go sorts the operations into threads, one for each session.
//   - trace_turns.go tells each thread as a conversation. trace_history.go finds what is new in a request, and
//     trace_calls.go joins calls with the spans of their tools.

// isOTLP also takes the lines of metrics and logs, which a collector may write to the same file as spans.
func isOTLP(_ value, k keys) bool {
	return k["resourceSpans"] || k["resource_spans"] || k["resourceMetrics"] || k["resourceLogs"]
}

func (d *document) traces(batches iter.Seq[value]) ([]*conversation, error) {
	var spans []otlp.Span
	for batch := range batches {
		if !isOTLP(batch, keysOf(batch)) && string(batch.raw) != "{}" { // A batch with nothing in it has no keys.
			return nil, d.errorf(batch.offset, "this value is not a batch of spans, though others are")
		}
		var request otlp.Request
		if err := d.decode(batch, &request); err != nil {
			return nil, err
		}
		spans = append(spans, request.Spans...)
	}
	return conversationsIn(spans)
}

// readProtobuf reads the one format that is not JSON. The size is 0 if it is not known.
func readProtobuf(r io.Reader, size int64) (*File, error) {
	data := bytes.NewBuffer(make([]byte, 0, max(size, 0)+bytes.MinRead))
	if n, err := data.ReadFrom(io.LimitReader(r, MaxSize+1)); err != nil {
		return nil, err
	} else if n > MaxSize {
		return nil, ErrTooLarge
	}
	var file File
	spans, err := otlp.ReadProtobuf(data.Bytes())
	if errors.Is(err, otlp.ErrCutShort) && slices.ContainsFunc(spans, func(s otlp.Span) bool { return kindOf(&s) == modelSpan }) {
		file.Warnings = append(file.Warnings, fmt.Errorf("%w, which is left out", err))
	} else if err != nil {
		return nil, err
	}
	found, err := conversationsIn(spans)
	if err != nil {
		return nil, err
	}
	if file.Sessions, err = sessionsOf(found); err != nil {
		return nil, err
	}
	return &file, nil
}

func conversationsIn(spans []otlp.Span) ([]*conversation, error) {
	if len(spans) == 0 {
		return nil, fmt.Errorf("%w: it is OTLP, but holds no spans", ErrNotTranscript)
	}
	threads := threadsOf(withoutTwins(operationsOf(spans)))
	if len(threads) == 0 {
		return nil, fmt.Errorf("%w: it is an OTLP trace, but no span has the GenAI or OpenInference attributes of a model request", ErrNotTranscript)
	}
	var found []*conversation
	byThread, calls := map[*thread]*conversation{}, map[*operation]*call{}
	for _, t := range threads {
		c := t.conversation(calls)
		if c.parent = byThread[t.parent]; c.parent != nil {
			c.parent.children = append(c.parent.children, subagent{id: t.id, call: calls[t.caller]})
		}
		found, byThread[t] = append(found, c), c
	}
	return found, nil
}
