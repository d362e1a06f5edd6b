package traces

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/agentlog/agentlog/internal/jsonfile"
	"github.com/agentlog/agentlog/internal/observed"
	"github.com/agentlog/agentlog/replay/transcript/internal/convo"
	"github.com/agentlog/agentlog/replay/transcript/internal/format"
	"github.com/agentlog/agentlog/replay/transcript/internal/otlp"
)

// Shapes lists the layouts that this package recognises.
var Shapes = []format.Shape{
	{Name: "OTLP traces", Matches: isOTLP, Evidence: format.BySignature, ReadStream: read},
}

// isOTLP reports whether a value is a batch of telemetry. It accepts metrics and logs too, which a collector may write
// to the same file as spans.
func isOTLP(_ jsonfile.Value, k jsonfile.Keys) bool {
	return k["resourceSpans"] || k["resource_spans"] || k["resourceMetrics"] || k["resourceLogs"]
}

func read(d *jsonfile.Document, batches iter.Seq[jsonfile.Value]) ([]*convo.Conversation, error) {
	var spans []otlp.Span
	for batch := range batches {
		if !isOTLP(batch, jsonfile.KeysOf(batch)) && string(batch.Raw) != "{}" { // A batch with nothing in it has no keys.
			return nil, d.Errorf(batch.Offset, "this value is not a batch of spans, though others are")
		}
		var request otlp.Request
		if err := d.Decode(batch, &request); err != nil {
			return nil, err
		}
		spans = append(spans, request.Spans...)
	}
	return conversationsIn(spans)
}

// ReadProtobuf reads traces in OTLP's binary encoding. A file that is cut short is read as far as it goes, with a
// warning, if that part holds a model request.
func ReadProtobuf(data []byte) (found []*convo.Conversation, warnings []error, err error) {
	spans, err := otlp.ReadProtobuf(data)
	if errors.Is(err, otlp.ErrCutShort) && slices.ContainsFunc(spans, func(s otlp.Span) bool { return kindOf(&s) == modelSpan }) {
		warnings = append(warnings, fmt.Errorf("%w, which is left out", err))
	} else if err != nil {
		return nil, nil, err
	}
	found, err = conversationsIn(spans)
	return found, warnings, err
}

func conversationsIn(spans []otlp.Span) ([]*convo.Conversation, error) {
	if len(spans) == 0 {
		return nil, fmt.Errorf("%w: it is OTLP, but holds no spans", jsonfile.ErrNotTranscript)
	}
	threads := threadsOf(withoutDuplicates(operationsOf(spans)))
	if len(threads) == 0 {
		return nil, fmt.Errorf("%w: it is an OTLP trace, but no span has the GenAI or OpenInference attributes of a model request",
			jsonfile.ErrNotTranscript)
	}
	var found []*convo.Conversation
	byThread, calls := map[*thread]*convo.Conversation{}, map[*operation]*observed.Call{}
	for _, t := range threads {
		c := t.conversation(calls)
		if c.Parent = byThread[t.parent]; c.Parent != nil {
			c.Parent.Children = append(c.Parent.Children, convo.Subagent{ID: t.id, Call: calls[t.caller]})
		}
		found, byThread[t] = append(found, c), c
	}
	return found, nil
}
