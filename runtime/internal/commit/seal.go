package commit

import (
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime/internal/secret"
)

// Seal masks an event's secrets, encodes it, and chains it after a head. It returns the record, and the event as it will
// be read back, which shares no memory with e.
func Seal(masker *secret.Masker, session string, after eventlog.Head, e eventlog.Event) (eventlog.Record, eventlog.Event, error) {
	record, e, err := roundTrip(session, after, e)
	_, isInput := e.Body.(eventlog.Input)
	ownDecision := !isInput && !e.Observed // it is made of what has been masked already
	if err != nil || ownDecision || !masker.InEncoded(record.Data) {
		return record, e, err
	}
	masker.Mask(e.Body) // e is our own copy by now, so the caller's event is left alone
	return roundTrip(session, after, e)
}

// AsStored returns a copy of an input as a session would record it: masked, and with any invalid UTF-8 repaired.
func AsStored[B eventlog.Input](masker *secret.Masker, input B) (B, error) {
	_, e, err := Seal(masker, "", eventlog.Head{}, eventlog.Event{Body: input})
	stored, _ := e.Body.(B)
	return stored, err
}

func roundTrip(session string, after eventlog.Head, e eventlog.Event) (eventlog.Record, eventlog.Event, error) {
	sealed, err := eventlog.Seal(session, after, e)
	if err != nil {
		return eventlog.Record{}, e, err
	}
	e, err = sealed[0].Decode()
	return sealed[0], e, err
}
