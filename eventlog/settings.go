package eventlog

import (
	"math"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Settings are what a model is told about how to reply. A field that is not set leaves the choice to the model.
type Settings struct {
	Temperature Decimal    `json:"temperature,omitempty"`
	TopP        Decimal    `json:"top_p,omitempty"`
	ToolChoice  ToolChoice `json:"tool_choice,omitempty"`
	Effort      string     `json:"effort,omitempty"`
	// ThinkingBudget and MaxTokens are in tokens. MaxTokens includes the thinking.
	ThinkingBudget int `json:"thinking_budget,omitempty"`
	MaxTokens      int `json:"max_tokens,omitempty"`
	// Stop lists the texts at which a reply ends, as a JSON array such as ["END"]. It is text so that Settings can be compared.
	Stop string `json:"stop,omitempty"`
}

// String lists the settings under their names in an agent file, such as "temperature 0, effort high".
func (s Settings) String() string {
	var set []string
	add := func(name, value string, isSet bool) {
		if isSet {
			set = append(set, name+" "+value)
		}
	}
	add("temperature", string(s.Temperature), s.Temperature != "")
	add("top_p", string(s.TopP), s.TopP != "")
	add("tool_choice", string(s.ToolChoice), s.ToolChoice != "")
	add("effort", s.Effort, s.Effort != "")
	add("thinking_budget", strconv.Itoa(s.ThinkingBudget), s.ThinkingBudget != 0)
	add("max_tokens", strconv.Itoa(s.MaxTokens), s.MaxTokens != 0)
	add("stop", s.Stop, s.Stop != "")
	if len(set) == 0 {
		return "the model's defaults"
	}
	return strings.Join(set, ", ")
}

// MarshalJSON implements [json.Marshaler]. It leaves out what is not set, whatever the encoder makes of a zero.
func (s Settings) MarshalJSON() ([]byte, error) {
	type plain Settings
	return json.Marshal(plain(s), json.OmitZeroStructFields(true), jsontext.AllowInvalidUTF8(true))
}

// ToolChoice says whether a model may call tools. It is one of the constants, or the name of the tool to call.
type ToolChoice string

// The choices that name no tool.
const (
	ToolChoiceAuto     ToolChoice = "auto"
	ToolChoiceNone     ToolChoice = "none"
	ToolChoiceRequired ToolChoice = "required"
)

// Forces reports whether the model must call a tool.
func (c ToolChoice) Forces() bool { return c != "" && c != ToolChoiceAuto && c != ToolChoiceNone }

// Tool is the name of the tool that the model must call, or is empty if the choice names none.
func (c ToolChoice) Tool() string {
	if !c.Forces() || c == ToolChoiceRequired {
		return ""
	}
	return string(c)
}

// Decimal is a number that is kept as text, since events hold no floats. The empty Decimal is no number, and differs
// from zero. In JSON it is a number.
type Decimal string

// DecimalOf returns the shortest text that stands for x.
func DecimalOf(x float64) Decimal { return Decimal(strconv.FormatFloat(x, 'f', -1, 64)) }

// Float returns the number, or NaN if there is none.
func (d Decimal) Float() float64 {
	x, err := strconv.ParseFloat(string(d), 64)
	if err != nil || math.IsInf(x, 0) {
		return math.NaN()
	}
	return x
}

// MarshalJSON implements [json.Marshaler]. A text that is no number, which only a made-up log holds, stays a string.
func (d Decimal) MarshalJSON() ([]byte, error) {
	if number := jsontext.Value(d); number.IsValid() && !math.IsNaN(d.Float()) {
		return number, nil
	}
	return json.Marshal(string(d))
}

// UnmarshalJSON implements [json.Unmarshaler].
func (d *Decimal) UnmarshalJSON(data []byte) error {
	if jsontext.Value(data).Kind() == '0' {
		*d = Decimal(data)
		return nil
	}
	return json.Unmarshal(data, (*string)(d))
}
