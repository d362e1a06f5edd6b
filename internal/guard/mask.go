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

// sealer masks the guard's secrets in every event. It also masks the credentials that it finds there by their shape, and
// those that the session has shown in that way before.
func (a *attempt) sealer() runtimeext.Seal {
	plain := runtimeext.Sealer(a.Secrets)
	return func(session string, after eventlog.Head, e eventlog.Event) (eventlog.Record, eventlog.Event, error) {
		switch e.Body.(type) {
		case *eventlog.Started, *eventlog.Amended, *eventlog.Bounded, *eventlog.TranscriptRead: // A rule may spell out such a shape.
		default:
			if found := a.appendSecrets(nil, reflect.ValueOf(e.Body)); len(found) > 0 {
				return runtimeext.Sealer(slices.Concat(a.Secrets, found))(session, after, e)
			}
		}
		return plain(session, after, e)
	}
}

// appendSecrets goes by reflection, so that no text of any kind of event can be forgotten.
func (a *attempt) appendSecrets(found []string, v reflect.Value) []string {
	switch v.Kind() {
	case reflect.String:
		repeated := slices.DeleteFunc(a.seen.in(v.String()), a.in.names)
		return slices.Concat(found, repeated, a.noteShapes(v.String()))
	case reflect.Pointer:
		return a.appendSecrets(found, v.Elem())
	case reflect.Slice:
		for i := 0; i < v.Len() && v.Type().Elem().Kind() != reflect.Uint8; i++ {
			found = a.appendSecrets(found, v.Index(i))
		}
	case reflect.Struct:
		for _, field := range v.Fields() {
			found = a.appendSecrets(found, field)
		}
	default:
	}
	return found
}

// noteShapes returns the credentials that a text shows by their shape, and remembers them.
func (a *attempt) noteShapes(text string) []string {
	found := credential.ByShape(text, eventlog.Masked)
	a.seen.add(found)
	return found
}

// relearn remembers again the credentials in the latest part of a transcript, after the file that had them was lost.
// read is how far earlier hooks have come.
func (a *attempt) relearn(transcript string, read int64) error {
	const maxSize = 4 * chunkSize
	note := func(part any) { a.appendSecrets(nil, reflect.ValueOf(part)) }
	for _, step := range readSteps(a.Client, transcript, max(read-maxSize, 0), maxSize+chunkSize) {
		if note(step.Body); step.Turn != nil {
			note(step.Turn.Reply)
			for _, call := range step.Turn.Calls {
				note(call.Result)
			}
		}
	}
	return a.seen.save(a.SeenFile)
}

// masked returns a text as it would be stored.
func (s *session) masked(text string) string {
	_, e, err := s.seal("", eventlog.Head{}, eventlog.Event{Body: &eventlog.UserSpoke{Content: eventlog.Text(text)}})
	if err != nil { // The error comes again if the text is stored.
		return text
	}
	return e.Body.(*eventlog.UserSpoke).Content.Text()
}

// names reports whether a text is part of the name of the event's folder, tool or call. Such a text is no secret, and
// masking it would hide that name from the rules.
func (in *Input) names(text string) bool {
	return strings.Contains(in.Folder, text) || strings.Contains(in.Tool, text) || strings.Contains(in.ID, text)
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
