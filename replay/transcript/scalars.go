package transcript

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay/transcript/internal/jsonscan"
)

// maybe is a field that one harness uses as T and another for something else. Then it stays zero.
type maybe[T any] struct{ value T }

func (m *maybe[T]) UnmarshalJSON(raw []byte) error {
	var value T
	if json.Unmarshal(raw, &value, lenient) == nil {
		m.value = value
	}
	return nil
}

func (m *maybe[T]) UnmarshalScanned(v jsonscan.Value) error {
	var value T
	if v.Decode(&value) == nil {
		m.value = value
	}
	return nil
}

// scalar is text, a number or a boolean, as text. Anything else is empty.
type scalar string

func (s *scalar) UnmarshalJSON(raw []byte) error {
	switch jsontext.Value(raw).Kind() {
	case '"':
		return json.Unmarshal(raw, (*string)(s), lenient)
	case '0', 't', 'f':
		*s = scalar(bytes.TrimSuffix(raw, []byte(".0"))) // task 12.0 is task 12
	}
	return nil
}

func (s *scalar) UnmarshalScanned(v jsonscan.Value) error {
	switch v.Kind() {
	case '"':
		*s = scalar(v.Text())
	case 'f': // Nearly every line has one, and a constant takes no memory.
		*s = "false"
	default:
		return s.UnmarshalJSON(v.Raw())
	}
	return nil
}

func (s scalar) number() (n float64, ok bool) {
	if s == "" || strings.Contains(string(s), ":") { // Most fields are absent or times, and each failure to parse allocates.
		return 0, false
	}
	n, err := strconv.ParseFloat(string(s), 64)
	return n, err == nil && !math.IsNaN(n) && !math.IsInf(n, 0)
}

// quantity is number, with true as 1 and false as 0.
func (s scalar) quantity() (n float64, ok bool) {
	return cmp.Or(map[scalar]scalar{"true": "1", "false": "0"}[s], s).number()
}

// isSet reads a flag, which may be a boolean, a number, or the text of an error.
func (s scalar) isSet() bool { return s != "" && s != "false" && s != "0" }

// money treats zero as unknown: it is what harnesses write for a model that they have no prices for.
func (s scalar) money() *eventlog.Money {
	const implausible = 1e6
	if dollars, ok := s.number(); ok && dollars > 0 && dollars < implausible {
		return new(eventlog.USD(dollars))
	}
	return nil
}

// time reads RFC 3339, the same with no zone as UTC, and Unix seconds or milliseconds. Anything else is unknown.
func (s scalar) time() eventlog.Time {
	const year5000 = 1e11 // in seconds
	if s == "" {
		return 0
	}
	if n, ok := s.number(); ok {
		if n >= year5000 {
			n /= 1000
		}
		if n <= 0 || n >= year5000 {
			return 0
		}
		return eventlog.Time(n * 1e6)
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", time.DateTime, time.DateTime + "Z07:00"} {
		if t, err := time.Parse(layout, string(s)); err == nil {
			return eventlog.At(t)
		}
	}
	return 0
}

// tokens is a count, which some writers spell 12.0 or "12".
type tokens struct {
	n     int64
	known bool
}

func (t *tokens) UnmarshalJSON(raw []byte) error {
	const implausible = 1e12
	var s scalar
	if err := s.UnmarshalJSON(raw); err != nil || s == "" {
		return err
	}
	n, ok := s.number()
	if !ok || n < 0 || n > implausible || n != math.Trunc(n) {
		return fmt.Errorf("%.40s is not a count of tokens", raw)
	}
	*t = tokens{int64(n), true}
	return nil
}

func (t *tokens) UnmarshalScanned(v jsonscan.Value) error {
	if v.Kind() == '0' {
		if n, err := strconv.ParseUint(string(v.Raw()), 10, 32); err == nil {
			*t = tokens{int64(n), true}
			return nil
		}
	}
	return t.UnmarshalJSON(v.Raw())
}

// compact spells a value the same however its file was laid out. It copies, so the file can be let go.
func compact(raw jsontext.Value) string {
	text, err := jsontext.AppendFormat(nil, raw, lenient)
	if err != nil {
		return ""
	}
	return string(text)
}
