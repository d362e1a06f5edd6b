package eventlog

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/agentlog/agentlog/eventlog/internal/pack"
)

// envelope is the stored form of an event. The body comes last, so a reader knows its type in time.
type envelope[B any] struct {
	Kind     string `json:"kind"`
	At       Time   `json:"at,omitempty"`
	Key      string `json:"key,omitempty"`
	Observed bool   `json:"observed,omitempty"`
	Needs    int    `json:"needs,omitempty"`
	Body     B      `json:"body"`
}

// encode gives the same bytes for the same event. Invalid UTF-8 in its strings becomes U+FFFD.
func encode(e Event) ([]byte, error) {
	if e.Body == nil {
		return nil, errors.New("an event needs a body")
	}
	buf := scratch()
	defer buf.release()
	enc := msgpack.GetEncoder()
	defer msgpack.PutEncoder(enc)
	enc.Reset(buf)
	enc.SetCustomStructTag("json")
	enc.SetSortMapKeys(true)
	enc.UseCompactInts(true)
	if err := enc.Encode(&envelope[Body]{e.Body.Kind(), e.At, e.Key, e.Observed, e.Needs, e.Body}); err != nil {
		return nil, fmt.Errorf("encode %s: %w", e.Body.Kind(), err)
	}
	data, err := pack.Clean(buf.Bytes())
	if err != nil {
		return nil, fmt.Errorf("encode %s: %w", e.Body.Kind(), err)
	}
	if len(data) > MaxEventSize {
		return nil, fmt.Errorf("%s event of %d MiB is %w: the limit is %d MiB",
			e.Body.Kind(), len(data)>>20, ErrTooLarge, MaxEventSize>>20)
	}
	return bytes.Clone(data), nil
}

func decode(data []byte) (Event, error) {
	// msgpack trusts lengths and nesting, and dies of bad ones beyond recovery.
	if err := pack.Check(data); err != nil {
		return Event{}, err
	}
	dec := msgpack.GetDecoder()
	defer msgpack.PutDecoder(dec)
	dec.Reset(bytes.NewReader(data))
	dec.SetCustomStructTag("json")
	var env envelope[bodyDecoder]
	env.Body.env = &env
	if err := dec.Decode(&env); err != nil {
		return Event{}, err
	}
	if env.Kind == "" || env.Body.decoded == nil {
		return Event{}, errors.New("the event lacks its kind or its body")
	}
	return Event{At: env.At, Key: env.Key, Observed: env.Observed, Needs: env.Needs, Body: env.Body.decoded}, nil
}

type bodyDecoder struct {
	env     *envelope[bodyDecoder]
	decoded Body
}

func (b *bodyDecoder) DecodeMsgpack(dec *msgpack.Decoder) error {
	if b.env == nil { // msgpack zeroes the target of a nil
		return errors.New("the event has two bodies")
	}
	bodyType, known := bodyTypes[b.env.Kind]
	if !known || b.env.Needs > ReaderVersion {
		b.decoded = &Unknown{Name: b.env.Kind}
		return dec.Skip()
	}
	b.decoded = reflect.New(bodyType).Interface().(Body)
	return dec.Decode(b.decoded)
}
