package otlp

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Request is one batch of spans. Unmarshal it from JSON.
type Request struct{ Spans []Span }

type jsonRequest struct {
	Resources []struct {
		Resource struct {
			Attributes jsonAttributes `json:"attributes"`
		} `json:"resource"`
		Scopes []struct {
			Scope struct {
				Name string `json:"name"`
			} `json:"scope"`
			Spans []jsonSpan `json:"spans"`
		} `json:"scopeSpans"`
	} `json:"resourceSpans"`
}

type jsonSpan struct {
	Trace      jsonID         `json:"traceId"`
	ID         jsonID         `json:"spanId"`
	Parent     jsonID         `json:"parentSpanId"`
	Name       string         `json:"name"`
	Start      jsonTime       `json:"startTimeUnixNano"`
	End        jsonTime       `json:"endTimeUnixNano"`
	Attributes jsonAttributes `json:"attributes"`
	Events     []struct {
		Name       string         `json:"name"`
		Attributes jsonAttributes `json:"attributes"`
	} `json:"events"`
	Status struct {
		Code    number `json:"code"` // or the name of one
		Message string `json:"message"`
	} `json:"status"`
}

// UnmarshalJSONFrom reads OTLP's JSON, and also protobuf's own, which has ids in base64, names for its enums, and
// perhaps keys such as resource_spans.
func (r *Request) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	var request jsonRequest
	if err := json.UnmarshalDecode(dec, &request, json.MatchCaseInsensitiveNames(true)); err != nil {
		return err
	}
	for _, resource := range request.Resources {
		for _, scope := range resource.Scopes {
			for _, s := range scope.Spans {
				if s.Trace == "" || s.ID == "" {
					return errors.New("a span has no traceId or no spanId")
				}
				span := s.plain()
				span.Scope, span.Resource = scope.Scope.Name, Attributes(resource.Resource.Attributes)
				r.Spans = append(r.Spans, span)
			}
		}
	}
	return nil
}

func (s *jsonSpan) plain() Span {
	span := Span{
		Trace: string(s.Trace), ID: string(s.ID), Parent: string(s.Parent), Name: s.Name,
		Start: uint64(s.Start), End: uint64(s.End), Attributes: Attributes(s.Attributes), Status: s.Status.Message,
		Failed: s.Status.Code == number(strconv.Itoa(statusError)) || s.Status.Code == "STATUS_CODE_ERROR",
	}
	for _, event := range s.Events {
		span.Events = append(span.Events, Event{event.Name, Attributes(event.Attributes)})
	}
	return span
}

type jsonAttributes Attributes

func (a *jsonAttributes) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	var pairs []keyValue
	if err := json.UnmarshalDecode(dec, &pairs); err != nil {
		return err
	}
	attributes, err := attributesOf(pairs)
	*a = jsonAttributes(attributes)
	return err
}

func (n *number) UnmarshalJSON(raw []byte) error {
	switch jsontext.Value(raw).Kind() {
	case '0', '"':
		*n = number(strings.Trim(string(raw), `"`))
	case 'n':
	default:
		return fmt.Errorf("%.40s is not a number", raw)
	}
	return nil
}

type jsonTime uint64

// UnmarshalJSON also takes 1.7e18, which is how a program that holds numbers as doubles saves a time.
func (t *jsonTime) UnmarshalJSON(raw []byte) error {
	var n number
	if err := n.UnmarshalJSON(raw); err != nil || n == "" {
		return err
	}
	if exact, err := strconv.ParseUint(string(n), 10, 64); err == nil {
		*t = jsonTime(exact)
	} else if near, err := strconv.ParseFloat(string(n), 64); err == nil && near >= 0 && near < math.MaxUint64 {
		*t = jsonTime(near)
	} else {
		return fmt.Errorf("%.40s is not a time in nanoseconds", raw)
	}
	return nil
}

type jsonID string

// UnmarshalJSONFrom tells base64 from hexadecimal by its padding, which the base64 of 8 or 16 bytes always has.
func (id *jsonID) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	var text string
	if err := json.UnmarshalDecode(dec, &text); err != nil {
		return err
	}
	decode := hex.DecodeString
	if strings.HasSuffix(text, "=") {
		decode = base64.StdEncoding.DecodeString
	}
	data, err := decode(text)
	if err != nil {
		return fmt.Errorf("the id %.40q is neither hexadecimal nor base64", text)
	}
	*id = jsonID(hex.EncodeToString(data))
	return nil
}
