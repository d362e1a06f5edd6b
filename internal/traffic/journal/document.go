package journal

import (
	"errors"
	"fmt"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
)

// document is the body of a request or a reply. Its members never change, so documents may share them.
type document []member

// member is a member of a body. An array is kept element by element, and any other value whole.
type member struct {
	name   string
	list   bool
	values []value
}

func (d document) find(name string) int {
	return slices.IndexFunc(d, func(m member) bool { return m.name == name })
}

func (d document) size() (n int) {
	for _, m := range d {
		for _, v := range m.values {
			n += v.size()
		}
	}
	return n
}

func (d document) json() []byte {
	text := append(make([]byte, 0, d.size()*9/8), '{')
	for i, m := range d {
		if i > 0 {
			text = append(text, ',')
		}
		if text = append(appendQuoted(text, m.name), ':'); m.list {
			text = append(text, '[')
		}
		for i, v := range m.values {
			if i > 0 {
				text = append(text, ',')
			}
			text = v.appendTo(text)
		}
		if m.list {
			text = append(text, ']')
		}
	}
	return append(text, '}')
}

// numbering gives each thing that a session has stored a number, so that it is stored only once.
type numbering struct {
	numbers map[key]int
	count   int
}

func (n *numbering) add(k key) {
	if n.numbers == nil {
		n.numbers = map[key]int{}
	}
	n.count++
	n.numbers[k] = n.count
}

// encoder writes a session's documents as changes.
type encoder struct{ texts, shapes numbering }

// textsIn returns the texts of a setup that a request has too.
func textsIn(setup *eventlog.Setup) []string {
	texts := []string{setup.Prompt}
	for _, tool := range setup.Tools {
		texts = append(texts, tool.Description)
	}
	return texts
}

func (e *encoder) addTexts(texts []string) {
	for _, text := range texts {
		e.texts.add(keyOf(text))
	}
}

// shapeOf returns a key for a value's JSON, without its strings.
func shapeOf(fragments []eventlog.Fragment) (k key) {
	for _, f := range fragments {
		k = k.then(keyOf(f.JSON))
	}
	return k
}

// piece returns a new value, with numbers in place of what the session has already.
func (e *encoder) piece(v value) eventlog.JSONPiece {
	shape := shapeOf(v.fragments)
	p := eventlog.JSONPiece{Value: slices.Clone(v.fragments), Like: e.shapes.numbers[shape]}
	if p.Like > 0 {
		p.Value = p.Value[:len(p.Value)-1]
	} else {
		e.shapes.add(shape)
	}
	for i := range p.Value {
		f := &p.Value[i]
		if p.Like > 0 {
			f.JSON = ""
		}
		if f.Text == "" {
			continue
		}
		if k := keyOf(f.Text); e.texts.numbers[k] > 0 {
			*f = eventlog.Fragment{JSON: f.JSON, Again: e.texts.numbers[k]}
		} else {
			e.texts.add(k)
		}
	}
	return p
}

// changes returns what makes one document into another.
func (e *encoder) changes(from, to document) (changes []eventlog.MemberChange) {
	for _, m := range from {
		if to.find(m.name) < 0 {
			changes = append(changes, eventlog.MemberChange{Name: m.name})
		}
	}
	for _, m := range to {
		var old member
		if i := from.find(m.name); i >= 0 {
			old = from[i]
		}
		if old.list != m.list || !slices.EqualFunc(old.values, m.values, func(a, b value) bool { return a.key == b.key }) {
			changes = append(changes, eventlog.MemberChange{Name: m.name, List: m.list, Pieces: e.pieces(old.values, m.values)})
		}
	}
	return changes
}

func (e *encoder) pieces(old, values []value) (pieces []eventlog.JSONPiece) {
	positions := make(map[key]int, len(old))
	for i, v := range slices.Backward(old) {
		positions[v.key] = i
	}
	var run *eventlog.Span // the last piece, if that keeps elements
	for _, v := range values {
		switch at, found := positions[v.key]; {
		case run != nil && run.To < len(old) && old[run.To].key == v.key:
			run.To++
		case found:
			run = &eventlog.Span{From: at, To: at + 1}
			pieces = append(pieces, eventlog.JSONPiece{Keep: run})
		default:
			run, pieces = nil, append(pieces, e.piece(v))
		}
	}
	return pieces
}

// These bound what a damaged or made-up log can have us build from a few changes. Real requests are far smaller.
const (
	maxMembers  = 1000
	maxElements = 1 << 20
)

// decoder is the reader's side of [encoder].
type decoder struct {
	texts  []string
	shapes [][]eventlog.Fragment
}

// encoder returns one that goes on from what has been read.
func (dec *decoder) encoder() (e encoder) {
	e.addTexts(dec.texts)
	for _, shape := range dec.shapes {
		e.shapes.add(shapeOf(shape))
	}
	return e
}

// apply returns a document with changes made to it.
func (dec *decoder) apply(d document, changes []eventlog.MemberChange) (document, error) {
	d = slices.Clone(d)
	for _, change := range changes {
		i := d.find(change.Name)
		if i < 0 {
			i, d = len(d), append(d, member{})
		}
		values, err := dec.values(d[i].values, change.Pieces)
		switch {
		case err != nil:
			return nil, fmt.Errorf("the member %q %w", change.Name, err)
		case len(d) > maxMembers || !change.List && len(values) > 1:
			return nil, fmt.Errorf("the member %q does not fit the body", change.Name)
		case !change.List && len(values) == 0:
			d = slices.Delete(d, i, i+1)
		default:
			d[i] = member{change.Name, change.List, values}
		}
	}
	return d, nil
}

func (dec *decoder) values(old []value, pieces []eventlog.JSONPiece) (values []value, _ error) {
	for _, piece := range pieces {
		if keep := piece.Keep; keep != nil {
			if keep.From < 0 || keep.To < keep.From || keep.To > len(old) || len(values) > maxElements {
				return nil, errors.New("keeps elements that it never had")
			}
			values = append(values, old[keep.From:keep.To]...)
			continue
		}
		v, err := dec.value(piece)
		if err != nil {
			return nil, err
		}
		values = append(values, v)
	}
	return values, nil
}

func (dec *decoder) value(piece eventlog.JSONPiece) (value, error) {
	shape := piece.Value
	switch {
	case piece.Like == 0:
		dec.shapes = append(dec.shapes, shape)
	case piece.Like < 0 || piece.Like > len(dec.shapes) || len(dec.shapes[piece.Like-1]) != len(piece.Value)+1:
		return value{}, errors.New("has a value like one that the session never had")
	default:
		shape = dec.shapes[piece.Like-1]
	}
	fragments := make([]eventlog.Fragment, len(shape))
	copy(fragments, piece.Value)
	for i, f := range fragments {
		switch fragments[i].JSON = shape[i].JSON; {
		case f.Again < 0 || f.Again > len(dec.texts):
			return value{}, errors.New("repeats a text that the session never had")
		case f.Again > 0:
			fragments[i].Text = dec.texts[f.Again-1]
		case f.Text != "":
			dec.texts = append(dec.texts, f.Text)
		}
	}
	return valueOf(fragments), nil
}
