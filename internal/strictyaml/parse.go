package strictyaml

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ErrEmpty means that a file has no content.
var ErrEmpty = errors.New("the file is empty")

// Parse reads YAML or JSON, in UTF-8 or UTF-16, into nodes that know their lines.
func (f Format) Parse(data []byte) (*yaml.Node, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(encoding.Nop.NewDecoder()), data)
	if err != nil {
		return nil, err
	}
	// YAML parsers reject some valid JSON, such as escaped emoji, so JSON gets its own.
	if jsontext.Value(data).IsValid(jsontext.AllowDuplicateNames(true)) {
		reader := jsonReader{dec: jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true)), data: data, line: 1}
		return reader.node()
	}
	var lines [][]rune
	for _, line := range lineBreak.Split(string(data), -1) {
		lines = append(lines, []rune(line))
	}
	dec := yaml.NewDecoder(bytes.NewReader(data))
	var doc yaml.Node
	if err := dec.Decode(&doc); errors.Is(err, io.EOF) {
		return nil, ErrEmpty
	} else if err != nil {
		return nil, yamlError(err, lines)
	}
	for { // Empty documents may follow, as a final "---" makes one.
		var later yaml.Node
		if err := dec.Decode(&later); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, yamlError(err, lines)
		}
		if err := f.checkLaterDocument(&later); err != nil {
			return nil, err
		}
	}
	markBareTags(&doc, lines)
	return doc.Content[0], nil
}

var lineBreak = regexp.MustCompile("\r\n|[\r\n\u0085\u2028\u2029]")

// markBareTags keeps what the parser drops: it reads "when: ! called(x)" as "when: called(x)", the very opposite.
func markBareTags(node *yaml.Node, lines [][]rune) {
	if row, column := node.Line-1, node.Column-1; node.Kind == yaml.ScalarNode && node.Style&yaml.TaggedStyle == 0 &&
		row < len(lines) && column < len(lines[row]) && lines[row][column] == '!' {
		node.Style, node.Tag = node.Style|yaml.TaggedStyle, "!"
	}
	for _, child := range node.Content {
		markBareTags(child, lines)
	}
}

// yamlError names the causes that cannot be seen in an editor. The parser gives no line for the first.
func yamlError(err error, lines [][]rune) error {
	cause, line := strings.TrimPrefix(err.Error(), "yaml: "), 1
	if _, scanErr := fmt.Sscanf(cause, "line %d:", &line); scanErr == nil {
		_, cause, _ = strings.Cut(cause, ": ")
	}
	for near := max(line-1, 1); near <= min(line+1, len(lines)); near++ {
		switch text := string(lines[near-1]); {
		case strings.HasPrefix(strings.TrimLeft(text, " "), "\t"):
			return fmt.Errorf("line %d: it is indented with a tab, and YAML takes only spaces", near)
		case strings.Contains(text, ":\u00a0"):
			return fmt.Errorf("line %d: a no-break space follows a key, and YAML takes only a plain one", near)
		}
	}
	return fmt.Errorf("line %d: not valid YAML or JSON: %s", line, cause)
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.Tag == "!!null" }

type jsonReader struct {
	dec     *jsontext.Decoder
	data    []byte
	line    int
	counted int64 // the offset that line is of
}

func (r *jsonReader) node() (*yaml.Node, error) {
	token, err := r.dec.ReadToken()
	if err != nil {
		return nil, err
	}
	r.line += bytes.Count(r.data[r.counted:r.dec.InputOffset()], []byte("\n"))
	r.counted = r.dec.InputOffset()
	node := &yaml.Node{Kind: yaml.ScalarNode, Line: r.line}
	switch token.Kind() {
	case '{':
		node.Kind = yaml.MappingNode
	case '[':
		node.Kind = yaml.SequenceNode
	case 'n':
		node.Tag = "!!null"
		return node, nil
	default:
		node.Value = token.String()
		return node, nil
	}
	for r.dec.PeekKind() != '}' && r.dec.PeekKind() != ']' {
		child, err := r.node()
		if err != nil {
			return nil, err
		}
		node.Content = append(node.Content, child)
	}
	_, err = r.dec.ReadToken()
	return node, err
}

// Index returns the position of a key in a mapping's Content, or -1. The key's value is at the next position.
func Index(mapping *yaml.Node, key string) int {
	for i := 0; mapping.Kind == yaml.MappingNode && i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return i
		}
	}
	return -1
}
