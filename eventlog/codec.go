package eventlog

import (
	"errors"
	"fmt"
	"math"

	"github.com/agentlog/agentlog/internal/storage/pack"
)

// envelope is the stored form of an event. The body comes last, so a reader knows its type in time.
type envelope struct {
	Kind     string `json:"kind"`
	At       Time   `json:"at,omitempty"`
	Key      string `json:"key,omitempty"`
	Observed bool   `json:"observed,omitempty"`
	Needs    int    `json:"needs,omitempty"`
	Body     Body   `json:"body"`
}

// encode returns the stored form of an event, which is always the same for the same event. Invalid UTF-8 in its strings
// becomes U+FFFD.
func encode(e Event) ([]byte, error) {
	if e.Body == nil {
		return nil, Invalid(errors.New("an event needs a body"))
	}
	data, err := pack.Encode(&envelope{e.Body.Kind(), e.At, e.Key, e.Observed, max(e.Needs, needs(e.Body)), e.Body})
	if err != nil {
		return nil, fmt.Errorf("encode %s: %w", e.Body.Kind(), err)
	}
	if len(data) > MaxEventSize {
		return nil, fmt.Errorf("%s event of %d MiB is %w: the limit is %d MiB",
			e.Body.Kind(), len(data)>>20, ErrTooLarge, MaxEventSize>>20)
	}
	return data, nil
}

// decode reads an event field by field, because the type of the body depends on the fields before it.
func decode(data []byte) (e Event, err error) {
	var kind []byte
	d := pack.NewDecoder(data)
	d.Map(func(key []byte) {
		switch string(key) {
		case "kind":
			kind = d.Text()
		case "at":
			e.At = Time(d.Int())
		case "key":
			e.Key = string(d.Text())
		case "observed":
			e.Observed = d.Bool()
		case "needs":
			e.Needs = int(min(d.Int(), math.MaxInt32))
		case "body":
			e.Body = decodeBody(d, kind, e.Needs)
		default:
			d.Skip()
		}
	})
	if err = d.End(); err == nil && e.Body == nil {
		err = errors.New("the event has no body, or no kind before it")
	}
	return e, err
}

func decodeBody(d *pack.Decoder, kind []byte, needs int) Body {
	if bodyType, known := bodyTypes[string(kind)]; known && needs <= ReaderVersion {
		return d.New(bodyType).(Body)
	}
	if d.Skip(); len(kind) == 0 {
		return nil
	}
	return &Unknown{Name: string(kind)}
}
