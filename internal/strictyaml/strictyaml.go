// Package strictyaml reads the YAML files that people write for agentlog. It refuses what the YAML library would pass
// over, such as an unknown key or a second document, and its errors give the line and the cause in the file's own terms.
//
// A [Format] describes one kind of file. There are two ways to read one:
//
//   - [Format.Parse] and [Format.Decode] take every value as it is written, so 010 is ten and "no" is a word. They read
//     JSON too, and the tree may be edited between the two steps. Policies are read this way.
//   - [Format.Unmarshal] leaves values to the YAML library, so a file may use merge keys, and a type may implement
//     yaml.Unmarshaler. Agent files are read this way.
package strictyaml

import (
	"fmt"
	"reflect"

	"go.yaml.in/yaml/v3"
)

// Format describes one kind of file.
type Format struct {
	// Name is what messages call such a file, with its article: "a policy".
	Name string

	// MaxExpanded bounds what aliases can expand to in [Format.Decode], in bytes of values plus one for each value.
	MaxExpanded int
	// Keywords are the string types whose values [Format.Decode] trims and turns to lower case.
	Keywords []reflect.Type

	// Hint follows the complaint of [Format.Unmarshal] about an unknown key.
	Hint string
}

// checkLaterDocument refuses a document after the first, unless it is empty.
func (f Format) checkLaterDocument(doc *yaml.Node) error {
	if isNull(doc.Content[0]) {
		return nil
	}
	return fmt.Errorf("line %d: a second YAML document begins; %s is one", doc.Line, f.Name)
}
