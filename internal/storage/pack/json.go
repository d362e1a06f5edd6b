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
)

// In JSON a binary value is {"$base64": "..."}. A real key that starts with $ gets a second one.
const binaryKey = "$base64"

// clean returns data if it passes [Check], or a copy with U+FFFD for its invalid UTF-8 if that is what fails.
func clean(data []byte) ([]byte, error) {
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
		return appendQuoted(out, w.payload(t)), nil
	case classBinary:
		out = base64.StdEncoding.AppendEncode(append(out, `{"`+binaryKey+`":"`...), w.payload(t))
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
			name := w.payload(key)
			if bytes.HasPrefix(name, []byte("$")) {
				name = append([]byte("$"), name...)
			}
			out = append(appendQuoted(out, name), ':')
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
	c := converter{dec: jsontext.NewDecoder(bytes.NewBuffer(text)), out: make([]byte, 0, len(text))}
	err := c.value(omit)
	return c.out, err
}

// converter appends the JSON that it reads to out, as msgpack.
type converter struct {
	dec *jsontext.Decoder
	out []byte
}

func (c *converter) value(omit []string) error {
	if c.dec.StackDepth() > maxDepth {
		return errDeep
	}
	t, err := c.dec.ReadToken()
	if err != nil {
		return err
	}
	switch t.Kind() {
	case 'n':
		c.out = append(c.out, codeNil)
	case 't', 'f':
		c.out = appendBool(c.out, t.Bool())
	case '"':
		c.out = appendString(c.out, t.String())
	case '0':
		return c.number(t.String())
	case '[':
		return c.array()
	default:
		return c.object(omit)
	}
	return nil
}

func (c *converter) number(digits string) error {
	if n, err := strconv.ParseUint(digits, 10, 64); err == nil {
		c.out = appendUint(c.out, n)
		return nil
	}
	n, err := strconv.ParseInt(digits, 10, 64)
	if err != nil {
		return fmt.Errorf("%.40s is not a whole number", digits)
	}
	c.out = appendInt(c.out, n)
	return nil
}

func (c *converter) array() error {
	var list container
	c.out, list = beginContainer(c.out, false)
	n := 0
	for ; c.dec.PeekKind() != ']'; n++ {
		if err := c.value(nil); err != nil {
			return err
		}
	}
	return c.finish(list, n)
}

func (c *converter) object(omit []string) error {
	var entries container
	c.out, entries = beginContainer(c.out, true)
	n := 0
	for c.dec.PeekKind() != '}' {
		name, err := c.dec.ReadToken()
		if err != nil {
			return err
		}
		switch key := name.String(); {
		case key == binaryKey && n == 0:
			c.out = c.out[:entries.start]
			return c.binary()
		case slices.Contains(omit, key):
			err = c.dec.SkipValue()
		default:
			n++
			c.out = appendString(c.out, strings.TrimPrefix(key, "$"))
			err = c.value(nil)
		}
		if err != nil {
			return err
		}
	}
	return c.finish(entries, n)
}

// finish reads the end of an array or an object that has n members.
func (c *converter) finish(open container, n int) error {
	c.out = open.end(c.out, n)
	_, err := c.dec.ReadToken()
	return err
}

func (c *converter) binary() error {
	text, err := c.dec.ReadToken()
	if err != nil {
		return err
	}
	data, err := base64.StdEncoding.DecodeString(text.String())
	if err != nil {
		return fmt.Errorf("%s: %w", binaryKey, err)
	}
	if end, err := c.dec.ReadToken(); err != nil || end.Kind() != '}' {
		return fmt.Errorf("%s must be its object's only key", binaryKey)
	}
	c.out = appendBinary(c.out, data)
	return nil
}
