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

// storedTexts numbers the texts that a session's fragments hold, so that each is stored once.
type storedTexts struct {
	numbers map[key]int
	count   int
}

func (t *storedTexts) add(text string) {
	if t.numbers == nil {
		t.numbers = map[key]int{}
	}
	t.count++
	t.numbers[keyOf(text)] = t.count
}

// store returns a value's fragments, with a number in place of each text that the session has already.
func (t *storedTexts) store(v value) []eventlog.Fragment {
	fragments := slices.Clone(v.fragments)
	for i, f := range fragments {
		if f.Text == "" {
			continue
		}
		if n := t.numbers[keyOf(f.Text)]; n > 0 {
			fragments[i] = eventlog.Fragment{JSON: f.JSON, Again: n}
		} else {
			t.add(f.Text)
		}
	}
	return fragments
}

// changes returns what makes one document into another.
func (t *storedTexts) changes(from, to document) (changes []eventlog.MemberChange) {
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
			changes = append(changes, eventlog.MemberChange{Name: m.name, List: m.list, Pieces: t.pieces(old.values, m.values)})
		}
	}
	return changes
}

func (t *storedTexts) pieces(old, values []value) (pieces []eventlog.JSONPiece) {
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
			run, pieces = nil, append(pieces, eventlog.JSONPiece{Value: t.store(v)})
		}
	}
	return pieces
}

// These bound what a damaged or made-up log can have us build from a few changes. Real requests are far smaller.
const (
	maxMembers  = 1000
	maxElements = 1 << 20
)

// readTexts are the texts of a session's fragments, in order. It is the reader's side of [storedTexts].
type readTexts []string

// apply returns a document with changes made to it.
func (t *readTexts) apply(d document, changes []eventlog.MemberChange) (document, error) {
	d = slices.Clone(d)
	for _, change := range changes {
		i := d.find(change.Name)
		if i < 0 {
			i, d = len(d), append(d, member{})
		}
		values, err := t.values(d[i].values, change.Pieces)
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

func (t *readTexts) values(old []value, pieces []eventlog.JSONPiece) (values []value, _ error) {
	for _, piece := range pieces {
		if keep := piece.Keep; keep != nil {
			if keep.From < 0 || keep.To < keep.From || keep.To > len(old) || len(values) > maxElements {
				return nil, errors.New("keeps elements that it never had")
			}
			values = append(values, old[keep.From:keep.To]...)
			continue
		}
		fragments := slices.Clone(piece.Value)
		for i, f := range fragments {
			switch {
			case f.Again < 0 || f.Again > len(*t):
				return nil, errors.New("repeats a text that the session never had")
			case f.Again > 0:
				fragments[i].Text = (*t)[f.Again-1]
			case f.Text != "":
				*t = append(*t, f.Text)
			}
		}
		values = append(values, valueOf(fragments))
	}
	return values, nil
}
