package setup

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// node is a JSON value with its place in a text, so that it can be edited while all other bytes stay as they are.
type node struct {
	kind jsontext.Kind
	// name is set for a member of an object. from is then where the name begins, and otherwise the same as start.
	name             string
	from, start, end int
	items            []*node
}

// parseJSON reads one value. An error names the line.
func parseJSON(text []byte) (*node, error) {
	decoder := jsontext.NewDecoder(bytes.NewReader(text))
	root, err := readNode(decoder, text)
	if err == nil {
		if _, err = decoder.ReadToken(); errors.Is(err, io.EOF) {
			return root, nil
		} else if err == nil {
			err = errors.New("there is more after the end of the settings")
		}
	}
	at := int(decoder.InputOffset())
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		if at, err = int(syntax.ByteOffset), syntax.Err; errors.Is(err, jsontext.ErrDuplicateName) {
			err = fmt.Errorf("%.60q is there twice", syntax.JSONPointer.LastToken())
		}
	}
	return nil, fmt.Errorf("line %d: %w", 1+bytes.Count(text[:min(at, len(text))], []byte("\n")), err)
}

// readNode relies on the decoder to bound the depth.
func readNode(decoder *jsontext.Decoder, text []byte) (*node, error) {
	n := &node{start: nextToken(decoder, text)}
	token, err := decoder.ReadToken()
	n.from, n.kind = n.start, token.Kind()
	for err == nil && (n.kind == '{' || n.kind == '[') {
		if next := decoder.PeekKind(); next == '}' || next == ']' {
			_, err = decoder.ReadToken()
			break
		}
		from, name := nextToken(decoder, text), ""
		if n.kind == '{' {
			if token, err = decoder.ReadToken(); err != nil {
				break
			}
			name = token.String()
		}
		var item *node
		if item, err = readNode(decoder, text); err == nil {
			item.name, item.from = name, from
			n.items = append(n.items, item)
		}
	}
	n.end = int(decoder.InputOffset())
	return n, err
}

// nextToken returns where the decoder's next token begins.
func nextToken(decoder *jsontext.Decoder, text []byte) int {
	return len(text) - len(bytes.TrimLeft(text[decoder.InputOffset():], " \t\r\n,:"))
}

// member returns nil if n is nil, or has no member of that name.
func (n *node) member(name string) *node {
	for _, item := range n.list('{') {
		if item.name == name {
			return item
		}
	}
	return nil
}

// list returns the items of n if it is of the kind, and otherwise nothing.
func (n *node) list(kind jsontext.Kind) []*node {
	if n == nil || n.kind != kind {
		return nil
	}
	return n.items
}

// document is a JSON text with its tree.
type document struct {
	text []byte
	root *node
}

// source returns a value's text, or nothing for nil.
func (d *document) source(n *node) []byte {
	if n == nil {
		return nil
	}
	return d.text[n.start:n.end]
}

// splice replaces a part of the text. The nodes from before are then no longer valid.
func (d *document) splice(from, to int, with string) (err error) {
	d.text = slices.Concat(d.text[:from], []byte(with), d.text[to:])
	d.root, err = parseJSON(d.text)
	return err
}

// breakBefore returns the line break and the indentation before a position, or "" if other text is before it on its line.
func (d *document) breakBefore(at int) string {
	rest := bytes.TrimRight(d.text[:at], " \t")
	for _, lineBreak := range []string{"\r\n", "\n"} {
		if bytes.HasSuffix(rest, []byte(lineBreak)) {
			return string(d.text[len(rest)-len(lineBreak) : at])
		}
	}
	return ""
}

// style returns the document's line break and its unit of indentation. Both are empty if it is written on one line.
func (d *document) style() (lineBreak, unit string) {
	if len(d.root.items) == 0 {
		return "\n", "  "
	}
	before := []byte(d.breakBefore(d.root.items[0].from))
	at := bytes.IndexByte(before, '\n') + 1
	return string(before[:at]), string(before[at:])
}

// format lays a valid value out in the document's style. margin is what [document.breakBefore] gives for its place.
func (d *document) format(value jsontext.Value, margin string) string {
	if _, unit := d.style(); margin != "" && unit != "" {
		value = value.Clone()
		_ = value.Indent(jsontext.WithIndent(unit)) // it is valid
	}
	return string(bytes.ReplaceAll(value, []byte("\n"), []byte(margin)))
}

// add puts a value at the end of a list, or with a name at the end of an object.
func (d *document) add(to *node, name string, value jsontext.Value) error {
	lineBreak, unit := d.style()
	from, end, comma, closing := to.start+1, to.end-1, "", d.breakBefore(to.from)
	if to == d.root {
		closing = lineBreak
	}
	margin := closing + unit
	if len(to.items) > 0 {
		last := to.items[len(to.items)-1]
		from, end, comma, margin, closing = last.end, last.end, ",", d.breakBefore(last.from), ""
	} else if closing == "" {
		margin = ""
	}
	if name != "" {
		name = `"` + name + `": `
	}
	return d.splice(from, end, comma+margin+name+d.format(value, margin)+closing)
}

// replace gives a node another value.
func (d *document) replace(n *node, value jsontext.Value) error {
	return d.splice(n.start, n.end, d.format(value, d.breakBefore(n.from)))
}

// remove takes an item out of a list or an object, with its comma. It is the inverse of add.
func (d *document) remove(from, item *node) error {
	switch i := slices.Index(from.items, item); {
	case len(from.items) == 1:
		return d.splice(from.start+1, from.end-1, "")
	case i == 0:
		return d.splice(item.from, from.items[1].from, "")
	default:
		return d.splice(from.items[i-1].end, item.end, "")
	}
}
