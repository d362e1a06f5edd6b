package strictyaml

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"
)

// Decode fills the struct that out points to from a tree. The keys are the JSON names of its exported fields, which
// must come before its unexported ones. A single string stands for a list of one. Each value whose type is a [Checker]
// is checked as soon as it has been read. If the whole tree is null, the error is [ErrEmpty].
func (f Format) Decode(root *yaml.Node, out any) error {
	if isNull(root) {
		return ErrEmpty
	}
	d := decoder{format: f}
	return d.value(place{Node: root}, reflect.ValueOf(out).Elem())
}

// A Checker validates itself once it has been decoded. It may also fill in what follows from its fields.
type Checker interface{ Check() error }

// InKey marks a [Checker]'s error as being about one of its keys, so that the message gives that key and its line.
func InKey(key string, err error) error { return keyError{key, err} }

type keyError struct {
	key string
	error
}

// Prose is text for people or for a model. It is the only value that may be left empty.
type Prose string

type decoder struct {
	format   Format
	expanded int // counts towards the format's MaxExpanded
}

// place is a node with its path in the file, such as budget.turns.
type place struct {
	*yaml.Node
	path string
}

func (p place) child(node *yaml.Node, key string) place {
	return place{node, strings.TrimPrefix(p.path+"."+key, ".")}
}

func (p place) errorf(format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	if p.path != "" {
		err = fmt.Errorf("%s: %w", p.path, err)
	}
	if p.Line > 0 {
		err = fmt.Errorf("line %d: %w", p.Line, err)
	}
	return err
}

func (d *decoder) value(at place, out reflect.Value) error {
	if at.Alias != nil {
		at.Node = at.Alias
	}
	d.expanded += 1 + len(at.Value)
	if d.expanded > d.format.MaxExpanded {
		_, noun, _ := strings.Cut(d.format.Name, " ")
		return at.errorf("aliases make the %s too large", noun)
	}
	if at.Style&yaml.TaggedStyle != 0 && at.Tag != "!!str" {
		return at.errorf("YAML reads %.40q as a tag; put the value in single quotes", at.Tag)
	}
	if out.Kind() == reflect.Pointer {
		out.Set(reflect.New(out.Type().Elem()))
		out = out.Elem()
	}
	if err := d.fill(at, out); err != nil {
		return err
	}
	return check(at, out)
}

func (d *decoder) fill(at place, out reflect.Value) error {
	switch out.Kind() {
	case reflect.Struct, reflect.Map:
		return d.mapping(at, out)
	case reflect.Slice:
		return d.list(at, out)
	}
	switch {
	case at.Kind != yaml.ScalarNode:
		return at.errorf("want one value, not a list or a mapping")
	case out.Type() == reflect.TypeFor[Prose]():
		if !isNull(at.Node) {
			out.SetString(at.Value)
		}
		return nil
	case isNull(at.Node) || strings.TrimSpace(at.Value) == "":
		return at.errorf("has no value; give one, or leave the key out")
	case slices.Contains(d.format.Keywords, out.Type()):
		out.SetString(strings.ToLower(strings.TrimSpace(at.Value)))
		return nil
	case out.Kind() == reflect.String:
		out.SetString(at.Value)
		return nil
	}
	return number(at, out)
}

// number reads decimals only, so that 010 is ten, whatever YAML would make of it.
func number(at place, out reflect.Value) error {
	const largest = 1e15
	n, err := strconv.ParseFloat(strings.ReplaceAll(at.Value, "_", ""), 64)
	switch {
	case err != nil || math.IsNaN(n):
		return at.errorf("want a number in digits, not %.40q", at.Value)
	case n < 0 || n > largest:
		return at.errorf("want a number from 0 to %g, not %.40q", largest, at.Value)
	case out.CanFloat():
		out.SetFloat(n)
	case n != math.Trunc(n):
		return at.errorf("want a whole number, not %s", at.Value)
	default:
		out.SetInt(int64(n))
	}
	return nil
}

func (d *decoder) list(at place, out reflect.Value) error {
	items, ofStrings := at.Content, out.Type().Elem().Kind() == reflect.String
	switch {
	case ofStrings && at.Kind == yaml.ScalarNode:
		items = []*yaml.Node{at.Node}
	case isNull(at.Node):
		return nil
	case at.Kind != yaml.SequenceNode:
		return at.errorf("want a list")
	}
	out.Set(reflect.MakeSlice(out.Type(), len(items), len(items)))
	for i, item := range items {
		itemAt := place{item, at.path}
		if name := Index(item, "name"); name >= 0 {
			itemAt = at.child(item, item.Content[name+1].Value)
		}
		if err := d.value(itemAt, out.Index(i)); err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) mapping(at place, out reflect.Value) error {
	if at.Kind != yaml.MappingNode && !isNull(at.Node) {
		return at.errorf("want keys with values, such as %s", example(out.Type()))
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(at.Content, 2) {
		key, value := place{pair[0], at.path}, at.child(pair[1], pair[0].Value)
		if seen[key.Value] {
			return key.errorf("%.60q is given twice", key.Value)
		}
		seen[key.Value] = true
		set := d.field
		if out.Kind() == reflect.Map {
			set = d.mapEntry
		}
		if err := set(key, value, out); err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) field(key, value place, out reflect.Value) error {
	keys := Keys(out.Type())
	if i := slices.Index(keys, key.Value); i >= 0 {
		return d.value(value, out.Field(i))
	}
	return key.errorf("unknown key %.60q; the nearest is %q (known here: %s)", key.Value, nearest(key.Value, keys), strings.Join(keys, ", "))
}

func (d *decoder) mapEntry(key, value place, out reflect.Value) error {
	if out.IsNil() {
		out.Set(reflect.MakeMap(out.Type()))
	}
	k, v := reflect.New(out.Type().Key()).Elem(), reflect.New(out.Type().Elem()).Elem()
	if err := d.value(key, k); err != nil {
		return err
	}
	err := d.value(value, v)
	out.SetMapIndex(k, v)
	return err
}

func check(at place, out reflect.Value) error {
	checker, ok := reflect.TypeAssert[Checker](out.Addr())
	if !ok {
		return nil
	}
	err := checker.Check()
	if inKey, ok := errors.AsType[keyError](err); ok {
		node := at.Node
		if i := Index(node, inKey.key); i >= 0 {
			node = node.Content[i+1]
		}
		at = at.child(node, inKey.key)
	}
	if err != nil {
		return at.errorf("%w", err)
	}
	return nil
}

// Keys lists a struct's keys by field index. Its unexported fields must come last.
func Keys(t reflect.Type) (keys []string) {
	for field := range t.Fields() {
		if field.IsExported() {
			keys = append(keys, field.Tag.Get("json"))
		}
	}
	return keys
}

func example(t reflect.Type) string {
	if t.Kind() == reflect.Map {
		return "{NAME: " + example(t.Elem()) + "}"
	}
	return "{" + Keys(t)[0] + ": ...}"
}

func nearest(name string, known []string) string {
	name = strings.ToLower(name[:min(len(name), 100)])
	distance := func(to string) int {
		if strings.Contains(name, to) { // max_turns is nearer to turns than its letters say
			return -len(to)
		}
		return levenshtein.ComputeDistance(name, to)
	}
	return slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
}
