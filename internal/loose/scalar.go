package loose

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
	"github.com/agentlog/agentlog/internal/jsonscan"
)

// Lenient is the options with which every transcript is decoded.
var Lenient = jsonscan.Lenient

// Scalar holds a string, a number or a boolean as text. Any other value decodes as "".
type Scalar string

func (s *Scalar) UnmarshalJSON(raw []byte) error {
	switch jsontext.Value(raw).Kind() {
	case '"':
		return json.Unmarshal(raw, (*string)(s), Lenient)
	case '0', 't', 'f':
		*s = Scalar(bytes.TrimSuffix(raw, []byte(".0"))) // task 12.0 is task 12
	}
	return nil
}

func (s *Scalar) UnmarshalScanned(v jsonscan.Value) error {
	switch v.Kind() {
	case '"':
		*s = Scalar(v.Text())
	case 'f': // Nearly every line has one, and a constant takes no memory.
		*s = "false"
	default:
		return s.UnmarshalJSON(v.Raw())
	}
	return nil
}

// Number parses a finite number.
func (s Scalar) Number() (n float64, ok bool) {
	if s == "" || strings.Contains(string(s), ":") { // Most fields are absent or times, and each failure to parse allocates.
		return 0, false
	}
	n, err := strconv.ParseFloat(string(s), 64)
	return n, err == nil && !math.IsNaN(n) && !math.IsInf(n, 0)
}

// Quantity is like Number, but also reads true as 1 and false as 0.
func (s Scalar) Quantity() (n float64, ok bool) {
	return cmp.Or(map[Scalar]Scalar{"true": "1", "false": "0"}[s], s).Number()
}

// IsSet reads a flag, which may be a boolean, a number, or the text of an error.
func (s Scalar) IsSet() bool { return s != "" && s != "false" && s != "0" }

// Dollars reads a cost, or returns nil if it is unknown. Zero counts as unknown, since harnesses write it for a model
// that they have no prices for.
func (s Scalar) Dollars() *eventlog.Money {
	const implausible = 1e6
	if dollars, ok := s.Number(); ok && dollars > 0 && dollars < implausible {
		return new(eventlog.USD(dollars))
	}
	return nil
}

// Time reads RFC 3339, the same without a zone as UTC, or Unix seconds or milliseconds. It returns zero for anything
// else.
func (s Scalar) Time() eventlog.Time {
	const year5000 = 1e11 // in seconds
	if s == "" {
		return 0
	}
	if n, ok := s.Number(); ok {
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

// Tokens is a count, which some writers spell 12.0 or "12".
type Tokens struct {
	N     int64
	Known bool
}

func (t *Tokens) UnmarshalJSON(raw []byte) error {
	const implausible = 1e12
	var s Scalar
	if err := s.UnmarshalJSON(raw); err != nil || s == "" {
		return err
	}
	n, ok := s.Number()
	if !ok || n < 0 || n > implausible || n != math.Trunc(n) {
		return fmt.Errorf("%.40s is not a count of tokens", raw)
	}
	*t = Tokens{int64(n), true}
	return nil
}

func (t *Tokens) UnmarshalScanned(v jsonscan.Value) error {
	if v.Kind() == '0' {
		if n, err := strconv.ParseUint(string(v.Raw()), 10, 32); err == nil {
			*t = Tokens{int64(n), true}
			return nil
		}
	}
	return t.UnmarshalJSON(v.Raw())
}
