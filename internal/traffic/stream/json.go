package stream

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/internal/sorting"
	"github.com/agentlog/agentlog/internal/wire"
)

var (
	null      = jsontext.Value("null")
	emptyText = jsontext.Value(`""`)
	emptyList = jsontext.Value("[]")
)

// object is a JSON object whose members are still JSON. Its methods take a member of the wrong type to be missing.
type object map[string]jsontext.Value

func objectOf(value jsontext.Value) object { return decodeOrZero[object](value) }

func decodeOrZero[T any](value jsontext.Value) (decoded T) {
	if len(value) > 0 {
		decoded, _ = wire.Decode[T](value)
	}
	return decoded
}

// encode returns the JSON of strings, numbers and values that have been parsed before, none of which can fail.
func encode[T any](value T) jsontext.Value {
	data, _ := wire.Encode(value)
	return data
}

func (o object) text(name string) string           { return decodeOrZero[string](o[name]) }
func (o object) number(name string) int            { return decodeOrZero[int](o[name]) }
func (o object) object(name string) object         { return objectOf(o[name]) }
func (o object) list(name string) []jsontext.Value { return decodeOrZero[[]jsontext.Value](o[name]) }
func (o object) isTrue(name string) bool           { return o[name].Kind() == 't' }

// with returns a copy that also has the other's members, except for those that are nil.
func (o object) with(other object) object {
	both := make(object, len(o)+len(other))
	maps.Copy(both, o)
	for name, value := range other {
		if value != nil {
			both[name] = value
		}
	}
	return both
}

// without returns a copy that lacks some members.
func (o object) without(names ...string) object {
	rest := o.with(nil)
	for _, name := range names {
		delete(rest, name)
	}
	return rest
}

// updated returns a copy with the members of a later event. A null or an empty string does not replace what is known.
func (o object) updated(later object) object {
	both := o.with(nil)
	for name, value := range later {
		if !wire.IsSet(both[name]) || wire.IsSet(value) && !bytes.Equal(value, emptyText) {
			both[name] = value
		}
	}
	return both
}

// fixedNames are members that servers repeat whole in every fragment.
var fixedNames = []string{"type", "role", "id", "name", "channel", "format"}

// partial is a JSON value that arrives in fragments. Strings and lists grow at their end, objects grow member by
// member, and any other value replaces the one before.
type partial struct {
	latest  jsontext.Value
	text    []byte // still escaped, since a fragment may end between the halves of a surrogate pair
	items   []jsontext.Value
	members map[string]*partial
}

func (p *partial) add(fragment jsontext.Value) {
	switch fragment.Kind() {
	case '"':
		p.text = append(p.text, fragment[1:len(fragment)-1]...)
	case '[':
		p.items = append(p.items, decodeOrZero[[]jsontext.Value](fragment)...)
	case '{':
		p.addMembers(objectOf(fragment))
	}
	if p.latest == nil || wire.IsSet(fragment) {
		p.latest = fragment
	}
}

func (p *partial) addMembers(fragment object) {
	if p.members == nil {
		p.members = map[string]*partial{}
	}
	for name, value := range fragment {
		if p.members[name] == nil || slices.Contains(fixedNames, name) && value.Kind() == '"' && len(value) > len(emptyText) {
			p.members[name] = new(partial)
		}
		p.members[name].add(value)
	}
}

func (p *partial) object() object {
	whole := make(object, len(p.members))
	for name, member := range p.members {
		whole[name] = member.value()
	}
	return whole
}

func (p *partial) value() jsontext.Value {
	text := jsontext.Value(slices.Concat([]byte(`"`), p.text, []byte(`"`)))
	switch {
	case p.members != nil:
		return encode(p.object())
	case len(p.items) > 0 && len(p.text) > 0: // Mistral sends its reasoning as parts, and then its answer as strings.
		return encode(append(slices.Clip(p.items), encode(object{"type": encode("text"), "text": text})))
	case len(p.items) > 0:
		return encode(p.items)
	case len(p.text) > 0:
		return text
	}
	return p.latest
}

// inOrder returns the values of a map in the order of their indexes.
func inOrder[T any](byIndex map[int]T) (values []T) {
	for _, index := range sorting.Collect(maps.Keys(byIndex), cmp.Compare) {
		values = append(values, byIndex[index])
	}
	return values
}
