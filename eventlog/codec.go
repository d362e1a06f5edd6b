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
type envelope struct {
	Kind     string `json:"kind"`
	At       Time   `json:"at,omitempty"`
	Key      string `json:"key,omitempty"`
	Observed bool   `json:"observed,omitempty"`
	Needs    int    `json:"needs,omitempty"`
	Body     Body   `json:"body"`
}

// encode gives the same bytes for the same event. Invalid UTF-8 in its strings becomes U+FFFD.
func encode(e Event) ([]byte, error) {
	if e.Body == nil {
		return nil, errors.New("an event needs a body")
	}
	buf := pack.Scratch()
	defer buf.Release()
	enc := msgpack.GetEncoder()
	defer msgpack.PutEncoder(enc)
	enc.Reset(buf)
	enc.SetCustomStructTag("json")
	enc.SetSortMapKeys(true)
	enc.UseCompactInts(true)
	if err := enc.Encode(&envelope{e.Body.Kind(), e.At, e.Key, e.Observed, e.Needs, e.Body}); err != nil {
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
	return decodeEnvelope(dec)
}

// decodeEnvelope goes field by field, because the type of the body depends on the fields before it.
func decodeEnvelope(dec *msgpack.Decoder) (e Event, err error) {
	var (
		kind, key string
		at        int64
	)
	fields, err := dec.DecodeMapLen()
	for ; fields > 0 && err == nil; fields-- {
		if key, err = dec.DecodeString(); err != nil {
			break
		}
		switch key {
		case "kind":
			kind, err = dec.DecodeString()
		case "at":
			at, err = dec.DecodeInt64()
		case "key":
			e.Key, err = dec.DecodeString()
		case "observed":
			e.Observed, err = dec.DecodeBool()
		case "needs":
			e.Needs, err = dec.DecodeInt()
		case "body":
			e.Body, err = decodeBody(dec, kind, e.Needs)
		default:
			err = dec.Skip()
		}
	}
	if err == nil && e.Body == nil {
		err = errors.New("the event has no body")
	}
	e.At = Time(at)
	return e, err
}

func decodeBody(dec *msgpack.Decoder, kind string, needs int) (Body, error) {
	bodyType, known := bodyTypes[kind]
	switch {
	case kind == "":
		return nil, errors.New("the event has no kind before its body")
	case !known || needs > ReaderVersion:
		return &Unknown{Name: kind}, dec.Skip()
	}
	body := reflect.New(bodyType).Interface().(Body)
	return body, dec.Decode(body)
}
