package pack

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/vmihailenco/msgpack/v5"
)

// In JSON a binary value is {"$base64": "..."}. A real key that starts with $ gets a second one.
const binaryKey = "$base64"

// Clean returns data if it passes [Check], or a copy with U+FFFD for its invalid UTF-8 if that is what fails.
func Clean(data []byte) ([]byte, error) {
	if err := Check(data); !errors.Is(err, errBadText) {
		return data, err
	}
	text, err := toJSON(data)
	if err != nil {
		return nil, err
	}
	return FromJSON(text)
}

// ToJSON turns a value into compact JSON, keeping the order of keys.
func ToJSON(data []byte) ([]byte, error) {
	if err := Check(data); err != nil {
		return nil, err
	}
	return toJSON(data)
}

func toJSON(data []byte) ([]byte, error) {
	w := walker{data: data}
	return w.appendJSON(make([]byte, 0, len(data)+len(data)/4), 0)
}

func (w *walker) appendJSON(out []byte, depth int) ([]byte, error) {
	t, err := w.next()
	switch {
	case err != nil:
		return nil, err
	case depth > maxDepth:
		return nil, errDeep
	}
	switch t.class {
	case classNil:
		return append(out, "null"...), nil
	case classBool:
		return strconv.AppendBool(out, t.n == 1), nil
	case classUint:
		return strconv.AppendUint(out, t.n, 10), nil
	case classInt:
		return strconv.AppendInt(out, int64(t.n), 10), nil
	case classString:
		return appendQuoted(out, t.payload), nil
	case classBinary:
		out = base64.StdEncoding.AppendEncode(append(out, `{"`+binaryKey+`":"`...), t.payload)
		return append(out, `"}`...), nil
	default:
		return w.appendMembers(out, t, depth)
	}
}

func (w *walker) appendMembers(out []byte, t token, depth int) (_ []byte, err error) {
	brackets := "[]"
	if t.class == classMap {
		brackets = "{}"
	}
	out = append(out, brackets[0])
	for i := range t.n {
		if i > 0 {
			out = append(out, ',')
		}
		if t.class == classMap {
			key, err := w.next()
			if err != nil || key.class != classString {
				return nil, errors.New("msgpack map key is not a string")
			}
			if bytes.HasPrefix(key.payload, []byte("$")) {
				key.payload = append([]byte("$"), key.payload...)
			}
			out = append(appendQuoted(out, key.payload), ':')
		}
		if out, err = w.appendJSON(out, depth+1); err != nil {
			return nil, err
		}
	}
	return append(out, brackets[1]), nil
}

func appendQuoted(out, text []byte) []byte {
	out, _ = jsontext.AppendQuote(out, text) // its one error is that it replaced invalid UTF-8
	return out
}

// FromJSON is the inverse of [ToJSON], for values in msgpack's shortest form. It leaves out the named top-level keys.
func FromJSON(text []byte, omit ...string) ([]byte, error) {
	var out bytes.Buffer
	err := convert(jsontext.NewDecoder(bytes.NewBuffer(text)), &out, omit)
	return out.Bytes(), err
}

func convert(dec *jsontext.Decoder, out *bytes.Buffer, omit []string) error {
	if dec.StackDepth() > maxDepth {
		return errDeep
	}
	t, err := dec.ReadToken()
	if err != nil {
		return err
	}
	enc := msgpack.NewEncoder(out)
	switch t.Kind() {
	case 'n':
		return enc.EncodeNil()
	case 't', 'f':
		return enc.EncodeBool(t.Bool())
	case '"':
		return enc.EncodeString(t.String())
	case '0':
		return convertNumber(enc, t.String())
	case '[':
		return convertArray(dec, out)
	default:
		return convertObject(dec, out, omit)
	}
}

func convertNumber(enc *msgpack.Encoder, digits string) error {
	if n, err := strconv.ParseUint(digits, 10, 64); err == nil {
		return enc.EncodeUint(n)
	}
	n, err := strconv.ParseInt(digits, 10, 64)
	if err != nil {
		return fmt.Errorf("%.40s is not a whole number", digits)
	}
	return enc.EncodeInt(n)
}

func convertArray(dec *jsontext.Decoder, out *bytes.Buffer) error {
	var items bytes.Buffer
	n := 0
	for ; dec.PeekKind() != ']'; n++ {
		if err := convert(dec, &items, nil); err != nil {
			return err
		}
	}
	_, err := dec.ReadToken()
	err = errors.Join(err, msgpack.NewEncoder(out).EncodeArrayLen(n))
	out.Write(items.Bytes())
	return err
}

func convertObject(dec *jsontext.Decoder, out *bytes.Buffer, omit []string) error {
	var members bytes.Buffer
	n := 0
	for dec.PeekKind() != '}' {
		name, err := dec.ReadToken()
		if err != nil {
			return err
		}
		switch key := name.String(); {
		case key == binaryKey && n == 0:
			return convertBinary(dec, out)
		case slices.Contains(omit, key):
			err = dec.SkipValue()
		default:
			n++
			err = errors.Join(msgpack.NewEncoder(&members).EncodeString(strings.TrimPrefix(key, "$")), convert(dec, &members, nil))
		}
		if err != nil {
			return err
		}
	}
	_, err := dec.ReadToken()
	err = errors.Join(err, msgpack.NewEncoder(out).EncodeMapLen(n))
	out.Write(members.Bytes())
	return err
}

func convertBinary(dec *jsontext.Decoder, out *bytes.Buffer) error {
	text, err := dec.ReadToken()
	if err != nil {
		return err
	}
	data, err := base64.StdEncoding.DecodeString(text.String())
	if err != nil {
		return fmt.Errorf("%s: %w", binaryKey, err)
	}
	if end, err := dec.ReadToken(); err != nil || end.Kind() != '}' {
		return fmt.Errorf("%s must be its object's only key", binaryKey)
	}
	return msgpack.NewEncoder(out).EncodeBytes(data)
}
