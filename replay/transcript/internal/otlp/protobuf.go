package otlp

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// prefixSize is that of the big-endian length which the collector's file exporter writes before each request.
const prefixSize = 4

// The sizes of ids, in bytes.
const traceIDSize, spanIDSize = 16, 8

// ErrCutShort means that a file ends in the middle of a batch.
var ErrCutShort = errors.New("the file ends in the middle of a batch of spans")

// SniffLen is as much of a file as [IsProtobuf] looks at.
const SniffLen = 32

// IsProtobuf reports whether a file that starts with head is a request in protobuf, or the collector's file of them.
func IsProtobuf(head []byte) bool { return beginsRequest(head) || isPrefixed(head) }

func isPrefixed(head []byte) bool {
	return len(head) > prefixSize && head[0] != '\n' && beginsRequest(head[prefixSize:])
}

// beginsRequest follows the first field of each message inwards, each of which must fit in the one before. A request
// starts with a line feed, so it takes several levels to tell one from text.
func beginsRequest(head []byte) bool {
	nests := func(numbers ...protowire.Number) bool {
		rest, room := head, uint64(1<<32)
		for _, want := range numbers {
			number, kind, n := protowire.ConsumeTag(rest)
			if n < 0 || number != want || kind != protowire.BytesType {
				return false
			}
			size, m := protowire.ConsumeVarint(rest[n:])
			if m < 0 || size > room || size+uint64(n+m) > room {
				return false
			}
			if rest = rest[n+m:]; size > 0 { // After an empty message comes the next field of the same level.
				room = size
			}
		}
		return true
	}
	const resourceSpans, resource, attribute, key, scopeSpans, scope, span = 1, 1, 1, 1, 2, 1, 2
	return nests(resourceSpans, resource, attribute, key) ||
		nests(resourceSpans, resource, scopeSpans) || nests(resourceSpans, scopeSpans, scope) || nests(resourceSpans, scopeSpans, span)
}

// ReadProtobuf returns the spans of a file for which [IsProtobuf] holds. With [ErrCutShort] it also returns those of
// the whole batches. An error names the offset of the batch.
func ReadProtobuf(data []byte) ([]Span, error) {
	var r protobufReader
	next := r.nextResource
	if isPrefixed(data) {
		next = r.nextPrefixed
	}
	for offset := 0; offset < len(data); {
		n, err := next(data[offset:])
		if err != nil {
			return r.spans, fmt.Errorf("byte %d: %w", offset, err)
		}
		offset += n
	}
	return r.spans, nil
}

type protobufReader struct{ spans []Span }

// nextPrefixed reads one request of the collector's file, and returns its size.
func (r *protobufReader) nextPrefixed(data []byte) (int, error) {
	if len(data) < prefixSize || uint64(binary.BigEndian.Uint32(data)) > uint64(len(data)-prefixSize) {
		return 0, ErrCutShort
	}
	end := prefixSize + int(binary.BigEndian.Uint32(data))
	return end, r.request(data[prefixSize:end])
}

// nextResource reads one field of a bare request, and returns its size. Requests joined end to end are one request.
func (r *protobufReader) nextResource(data []byte) (int, error) {
	_, _, n := protowire.ConsumeField(data)
	if errors.Is(protowire.ParseError(n), io.ErrUnexpectedEOF) {
		return 0, ErrCutShort
	} else if n < 0 {
		return 0, errMalformed
	}
	return n, r.request(data[:n])
}

var errMalformed = errors.New("it is not valid protobuf")

// field is one field of a message. By its wire type, it has either data or a number.
type field struct {
	tag    tag
	data   []byte
	number uint64
}

// tag is a field's number and wire type. A field of another type than OTLP gives it is thus skipped as unknown.
type tag struct {
	number protowire.Number
	kind   protowire.Type
}

func bytesAt(n protowire.Number) tag  { return tag{n, protowire.BytesType} }
func varintAt(n protowire.Number) tag { return tag{n, protowire.VarintType} }
func fixedAt(n protowire.Number) tag  { return tag{n, protowire.Fixed64Type} }

func (f field) text() string { return strings.ToValidUTF8(string(f.data), "\uFFFD") }

func eachField(message []byte, visit func(field) error) error {
	for len(message) > 0 {
		number, kind, n := protowire.ConsumeTag(message)
		if n < 0 {
			return errMalformed
		}
		f, rest := field{tag: tag{number, kind}}, message[n:]
		switch kind {
		case protowire.BytesType:
			f.data, n = protowire.ConsumeBytes(rest)
		case protowire.VarintType:
			f.number, n = protowire.ConsumeVarint(rest)
		case protowire.Fixed64Type:
			f.number, n = protowire.ConsumeFixed64(rest)
		default:
			n = protowire.ConsumeFieldValue(number, kind, rest)
		}
		if n < 0 {
			return errMalformed
		}
		if err := visit(f); err != nil {
			return err
		}
		message = rest[n:]
	}
	return nil
}

// each visits the fields of one number that hold a message or a string.
func each(message []byte, number protowire.Number, visit func(field) error) error {
	return eachField(message, func(f field) error {
		if f.tag != bytesAt(number) {
			return nil
		}
		return visit(f)
	})
}

func textAt(message []byte, number protowire.Number) (text string, err error) {
	err = each(message, number, func(f field) error {
		text = f.text()
		return nil
	})
	return text, err
}

// The field numbers from here on are those of opentelemetry/proto/trace/v1/trace.proto and common/v1/common.proto.

func (r *protobufReader) request(message []byte) error {
	return each(message, 1, func(resourceSpans field) error {
		var resource Attributes
		err := each(resourceSpans.data, 1, func(f field) (err error) {
			resource, err = attributesAt(f.data, 1)
			return err
		})
		if err != nil {
			return err
		}
		return each(resourceSpans.data, 2, func(f field) error { return r.scopeSpans(f.data, resource) })
	})
}

func (r *protobufReader) scopeSpans(message []byte, resource Attributes) error {
	var scope string
	err := each(message, 1, func(f field) (err error) {
		scope, err = textAt(f.data, 1)
		return err
	})
	if err != nil {
		return err
	}
	return each(message, 2, func(f field) error { return r.span(f.data, Span{Scope: scope, Resource: resource}) })
}

func (r *protobufReader) span(message []byte, s Span) error {
	err := eachField(message, func(f field) error {
		switch f.tag {
		case bytesAt(1):
			s.Trace = hex.EncodeToString(f.data)
		case bytesAt(2):
			s.ID = hex.EncodeToString(f.data)
		case bytesAt(4):
			s.Parent = hex.EncodeToString(f.data)
		case bytesAt(5):
			s.Name = f.text()
		case fixedAt(7):
			s.Start = f.number
		case fixedAt(8):
			s.End = f.number
		}
		return nil
	})
	// Metrics and logs come in the same envelope as spans do, but have no such ids in these fields.
	if err != nil || len(s.Trace) != hex.EncodedLen(traceIDSize) || len(s.ID) != hex.EncodedLen(spanIDSize) {
		return err
	}
	if s.Attributes, err = attributesAt(message, 9); err != nil {
		return err
	}
	if err := each(message, 11, s.addEvent); err != nil {
		return err
	}
	err = each(message, 15, s.setStatus)
	r.spans = append(r.spans, s)
	return err
}

func (s *Span) addEvent(event field) error {
	name, err := textAt(event.data, 2)
	if err != nil {
		return err
	}
	attributes, err := attributesAt(event.data, 3)
	s.Events = append(s.Events, Event{name, attributes})
	return err
}

func (s *Span) setStatus(status field) error {
	return eachField(status.data, func(f field) error {
		switch f.tag {
		case bytesAt(2):
			s.Status = f.text()
		case varintAt(3):
			s.Failed = f.number == statusError
		}
		return nil
	})
}

func attributesAt(message []byte, number protowire.Number) (Attributes, error) {
	pairs, err := pairsAt(message, number, 0)
	if err != nil {
		return nil, err
	}
	return attributesOf(pairs)
}

func pairsAt(message []byte, number protowire.Number, depth int) (pairs []keyValue, err error) {
	err = each(message, number, func(f field) (err error) {
		var pair keyValue
		if pair.Key, err = textAt(f.data, 1); err != nil {
			return err
		}
		err = each(f.data, 2, func(value field) error { return pair.Value.read(value.data, depth) })
		pairs = append(pairs, pair)
		return err
	})
	return pairs, err
}

func (v *anyValue) read(message []byte, depth int) error {
	if depth > maxDepth {
		return errTooDeep
	}
	return eachField(message, func(f field) (err error) {
		switch f.tag {
		case bytesAt(1):
			v.String = new(f.text())
		case varintAt(2):
			v.Bool = new(f.number != 0)
		case varintAt(3):
			v.Int = new(number(strconv.FormatInt(int64(f.number), 10)))
		case fixedAt(4):
			v.Double = doubleValue(f.number)
		case bytesAt(5):
			v.Array = new(list[anyValue])
			err = each(f.data, 1, func(item field) error {
				v.Array.Values = append(v.Array.Values, anyValue{})
				return v.Array.Values[len(v.Array.Values)-1].read(item.data, depth+1)
			})
		case bytesAt(6):
			v.Map = new(list[keyValue])
			v.Map.Values, err = pairsAt(f.data, 1, depth+1)
		case bytesAt(7):
			v.Bytes = bytesValue(f.data)
		}
		return err
	})
}
