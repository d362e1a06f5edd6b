package guard

import (
	"reflect"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/credential"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/runtimeext"
)

// sealer masks the given secrets in every event, and also the credentials that it finds there by their shape.
func sealer(secrets []string) runtimeext.Seal {
	plain := runtimeext.Sealer(secrets)
	return func(session string, after eventlog.Head, e eventlog.Event) (eventlog.Record, eventlog.Event, error) {
		switch e.Body.(type) {
		case *eventlog.Started, *eventlog.Amended, *eventlog.TranscriptRead: // A rule may spell out such a shape.
		default:
			if found := appendShapes(nil, reflect.ValueOf(e.Body)); len(found) > 0 {
				return runtimeext.Sealer(slices.Concat(secrets, found))(session, after, e)
			}
		}
		return plain(session, after, e)
	}
}

// appendShapes goes by reflection, so that no text of any kind of event can be forgotten.
func appendShapes(found []string, v reflect.Value) []string {
	switch v.Kind() {
	case reflect.String:
		return append(found, credential.ByShape(v.String(), eventlog.Masked)...)
	case reflect.Pointer:
		return appendShapes(found, v.Elem())
	case reflect.Slice:
		for i := 0; i < v.Len() && v.Type().Elem().Kind() != reflect.Uint8; i++ {
			found = appendShapes(found, v.Index(i))
		}
	case reflect.Struct:
		for _, field := range v.Fields() {
			found = appendShapes(found, field)
		}
	default:
	}
	return found
}

// judgeUnmasked judges the hook's call with the arguments that it will run with, where the session has them masked.
// A loop is found by comparing the call with earlier ones, which are masked, so that is left to the stored form.
func (h *hook) judgeUnmasked(stored *fold.Call, judge func(*fold.Call) controls.Judgement) controls.Judgement {
	asStored, actual := judge(stored), *stored
	if actual.Args = h.in.toolCall(h.client, h.written).Args; actual.Args == stored.Args || !strings.Contains(stored.Args, eventlog.Masked) {
		return asStored
	}
	j := judge(&actual)
	isLoop := asStored.Ruling != nil && slices.Contains([]string{"drift.repeat", "drift.cycle"}, asStored.Ruling.Control)
	if isLoop && (j.Ruling == nil || j.Ruling.Verdict.Admits()) {
		return asStored
	}
	return j
}
