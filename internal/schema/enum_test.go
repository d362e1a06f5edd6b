package schema_test

import (
	"encoding/json"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/agentlog/agentlog/internal/schema"
)

type size string

func (size) Enum() []size { return []size{"s", "m", "l"} }

type colour string

func (*colour) Enum() []string { return []string{"red", "dark, blue"} }

type noValues string

func (noValues) Enum() []string { return nil }

// foreign has the method that another library gives its types.
type foreign string

func (f foreign) Enum() *foreign { return &f }

type embedded struct {
	Unit string `json:"unit,omitempty" enum:"kg, lb"`
}

type order struct {
	embedded
	Size   size            `json:"size,omitempty"`
	Small  size            `json:"small,omitempty" enum:"s,m"`
	Colour *colour         `json:"colour,omitempty"`
	Tags   []string        `json:"tags,omitempty" enum:"gift,rush"`
	Stars  uint8           `json:"stars,omitempty" enum:"1,2,3"`
	Stock  map[size]colour `json:"stock,omitempty"`
	Lines  []*struct {
		Sizes [1]size
	} `json:"lines,omitempty"`
}

func TestEnumsAreFoundWhereverTheyAre(t *testing.T) {
	text, err := schema.For[order]()
	if err != nil {
		t.Fatal(err)
	}
	for fits, misfit := range map[string]string{
		`{"unit":"lb"}`:               `{"unit":" lb"}`,
		`{"size":"l"}`:                `{"size":"L"}`,
		`{"small":"m"}`:               `{"small":"l"}`,
		`{"colour":"dark, blue"}`:     `{"colour":"blue"}`,
		`{"colour":null}`:             `{"size":null}`,
		`{"tags":["gift","rush"]}`:    `{"tags":["gift",""]}`,
		`{"stars":3}`:                 `{"stars":4}`,
		`{"stock":{"s":"red"}}`:       `{"stock":{"xl":"red"}}`,
		`{"stock":{"m":"red"}}`:       `{"stock":{"m":"green"}}`,
		`{"lines":[{"Sizes":["s"]}]}`: `{"lines":[{"Sizes":["xs"]}]}`,
	} {
		if err := schema.Check(text, fits); err != nil {
			t.Errorf("%s: %v", fits, err)
		}
		if schema.Check(text, misfit) == nil {
			t.Errorf("%s fits", misfit)
		}
	}
}

func TestASchemaWithNoEnumIsWhatTheLibraryMakes(t *testing.T) {
	type plain struct {
		Text    string `json:"text" jsonschema:"an \"enum:\" of sorts"`
		Foreign foreign
		When    *time.Time
		Level   slog.Level
		Any     map[string][]any
		Raw     json.RawMessage
		Hidden  size `json:"-"`
	}
	made, _ := jsonschema.For[plain](nil)
	want, _ := json.Marshal(made)
	if got, err := schema.For[plain](); got != string(want) || err != nil {
		t.Errorf("got %s, %v\nwant %s", got, err, want)
	}
	if allocations := testing.AllocsPerRun(10, func() { _, _ = schema.For[plain]() }); allocations > 0 {
		t.Errorf("asking again takes %v allocations", allocations)
	}
}

func errorFor[Args any]() error {
	_, err := schema.For[Args]()
	return err
}

func TestABadEnumIsAnError(t *testing.T) {
	for want, err := range map[string]error{
		"field A: the enum tag \"\" has an empty value": errorFor[struct {
			A string `enum:""`
		}](),
		`has "a" twice`: errorFor[struct {
			A string `enum:"a,a"`
		}](),
		`has "300", which is no int8`: errorFor[struct {
			A int8 `enum:"1,300"`
		}](),
		`has "xl", which is no schema_test.size`: errorFor[struct {
			A []size `enum:"s,xl"`
		}](),
		"not for bool": errorFor[struct {
			A bool `enum:"true"`
		}](),
		"not for time.Time": errorFor[struct {
			A time.Time `enum:"now"`
		}](),
		"field A: field B: schema_test.noValues.Enum has no values": errorFor[struct{ A struct{ B noValues } }](),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
