package export

import (
	"cmp"
	"encoding/base64"
	"io"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
)

// WriteLine writes a document as one line of JSON.
func WriteLine[T any](w io.Writer, document T) error {
	line, err := json.Marshal(document, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err == nil {
		_, err = w.Write(append(line, '\n'))
	}
	return err
}

// Tool is a tool's definition in the form of Chat Completions, which ATIF uses too.
type Tool struct {
	Type     string `json:"type"`
	Function struct {
		Name        string         `json:"name"`
		Description string         `json:"description,omitzero"`
		Parameters  jsontext.Value `json:"parameters,omitzero"`
	} `json:"function"`
}

// Tools converts definitions. A schema that is not an object is left out.
func Tools(defs []eventlog.ToolDef) (tools []Tool) {
	for _, def := range defs {
		tool := Tool{Type: "function"}
		tool.Function.Name, tool.Function.Description = def.Name, def.Description
		if IsObject(def.Schema) {
			tool.Function.Parameters = jsontext.Value(def.Schema)
		}
		tools = append(tools, tool)
	}
	return tools
}

// IsObject reports whether a text is a valid JSON object.
func IsObject(text string) bool {
	v := jsontext.Value(text)
	return v.Kind() == '{' && v.IsValid()
}

// EncodeContent writes content as a string or, if it has media, as a list of the parts that partOf makes.
func EncodeContent[Part any](enc *jsontext.Encoder, content eventlog.Content, partOf func(eventlog.Block) Part) error {
	if !slices.ContainsFunc(content, func(b eventlog.Block) bool { return b.Media != nil }) {
		return enc.WriteToken(jsontext.String(content.Text()))
	}
	var parts []Part
	for _, b := range content {
		if b.Text != "" || b.Media != nil {
			parts = append(parts, partOf(b))
		}
	}
	return json.MarshalEncode(enc, parts)
}

// MediaURL returns a file's URL, or else its data as a data URL.
func MediaURL(m *eventlog.Media) string {
	return cmp.Or(m.URL, "data:"+m.Type+";base64,"+base64.StdEncoding.EncodeToString(m.Data))
}
