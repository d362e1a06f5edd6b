package eventlog

import (
	"errors"
	"fmt"
	"math"

	"github.com/agentlog/agentlog/internal/storage/pack"
)

// encode returns the stored form of an event, which is always the same for the same event. Invalid UTF-8 in its strings
// becomes U+FFFD. The body comes last, so that a reader knows its type in time.
func encode(e Event) ([]byte, error) {
	if e.Body == nil {
		return nil, Invalid(errors.New("an event needs a body"))
	}
	m := pack.BeginMap()
	m.Text("kind", e.Body.Kind())
	if e.At != 0 {
		m.Int("at", int64(e.At))
	}
	if e.Key != "" {
		m.Text("key", e.Key)
	}
	if e.Observed {
		m.Value("observed", true)
	}
	if needed := max(e.Needs, needs(e.Body)); needed != 0 {
		m.Int("needs", int64(needed))
	}
	m.Value("body", e.Body)
	data, err := m.End()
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
func (e *Event) decode(data []byte) error {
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
	if err := d.End(); err != nil || e.Body != nil {
		return err
	}
	return errors.New("the event has no body, or no kind before it")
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
