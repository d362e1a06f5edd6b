package strictyaml

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Unmarshal decodes YAML into out, which may already hold defaults. An empty file leaves out as it is. Unmarshal then
// calls checkKey for each key at the top level, in order, and adds the key and its line to any error.
//
// An error about a value of the wrong type does not quote the value, which may be a secret.
func (f Format) Unmarshal(data []byte, out any, checkKey func(key string, value *yaml.Node) error) error {
	dec := yaml.NewDecoder(bytes.NewReader(data))
	dec.KnownFields(true)
	if err := dec.Decode(out); err != nil && !errors.Is(err, io.EOF) {
		return f.reword(err)
	}
	// The library checks for unknown keys only when it decodes from text, so the nodes take a second reading.
	dec = yaml.NewDecoder(bytes.NewReader(data))
	for first := true; ; first = false {
		var doc yaml.Node
		if err := dec.Decode(&doc); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return f.reword(err)
		}
		if !first {
			if err := f.checkLaterDocument(&doc); err != nil {
				return err
			}
		}
		for pair := range slices.Chunk(doc.Content[0].Content, 2) {
			if err := checkKey(pair[0].Value, pair[1]); err != nil {
				return fmt.Errorf("line %d: %s: %w", pair[0].Line, pair[0].Value, err)
			}
		}
	}
}

// Whole is an int for [Format.Unmarshal] that refuses a fraction, which the YAML library would cut off.
type Whole int

// UnmarshalYAML implements yaml.Unmarshaler.
func (w *Whole) UnmarshalYAML(node *yaml.Node) error {
	var exact float64
	if node.Decode(&exact) == nil && exact != math.Trunc(exact) {
		return fmt.Errorf("line %d: want a whole number, not %.20s", node.Line, node.Value)
	}
	return node.Decode((*int)(w))
}

var (
	unknownKey = regexp.MustCompile(`field (.*) not found in type \S+`)
	wrongValue = regexp.MustCompile("cannot unmarshal !!\\w+ (`.*` )?into (\\S+)")
)

// reword puts the library's first complaint in the file's terms, and not in Go's.
func (f Format) reword(err error) error {
	text := strings.TrimPrefix(err.Error(), "yaml: ")
	if all, ok := errors.AsType[*yaml.TypeError](err); ok {
		text = all.Errors[0]
	}
	text = unknownKey.ReplaceAllString(text, `unknown key "$1"; `+f.Hint)
	return errors.New(wrongValue.ReplaceAllStringFunc(text, func(match string) string {
		switch want := wrongValue.FindStringSubmatch(match)[2]; {
		case want == "time.Duration":
			return "want a duration such as 90s or 10m"
		case want == "int":
			return "want a whole number"
		case want == "float64":
			return "want a number"
		case want == "bool":
			return "want true or false"
		case want == "string":
			return "want one value"
		case strings.HasPrefix(want, "[]"):
			return "want a list"
		}
		return "want keys with values"
	}))
}
