package proptest

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"pgregory.net/rapid"

	"github.com/agentlog/agentlog/eventlog"
)

// arguments has what the arguments of calls are made from. JSON is held as encoding/json decodes it, with json.Number.
type arguments struct {
	schemas map[string]object // by their text
	samples map[string][]any  // values and generators
}

type object = map[string]any

func newArguments(agents map[string][]eventlog.ToolDef, samples map[string][]any) (*arguments, error) {
	a := &arguments{schemas: map[string]object{}, samples: map[string][]any{}}
	paths := map[string][]string{}
	for _, defs := range agents {
		for _, def := range defs {
			root, _ := decode(def.Schema).(object)
			a.schemas[def.Schema] = root
			listPaths(root, root, def.Name, 0, paths)
		}
	}
	all := slices.Sorted(maps.Keys(paths))
	for _, key := range slices.Sorted(maps.Keys(samples)) {
		var types []string
		for _, path := range all {
			if path == key || strings.HasSuffix(path, "."+key) {
				types = append(types, paths[path]...)
			}
		}
		if len(types) == 0 {
			return nil, fmt.Errorf("Options.Samples has %q, which names no argument. There are: %.1000s", key, strings.Join(all, ", "))
		}
		if len(samples[key]) == 0 {
			return nil, fmt.Errorf("Options.Samples has no value for %q", key)
		}
		for _, sample := range samples[key] {
			value, err := sampleValue(sample)
			if err == nil {
				err = checkType(value, types)
			}
			if err != nil {
				return nil, fmt.Errorf("Options.Samples for %q: %w", key, err)
			}
			a.samples[key] = append(a.samples[key], value)
		}
	}
	return a, nil
}

// sampleValue returns any of rapid's generators as a *rapid.Generator[any], and anything else as decoded JSON.
func sampleValue(sample any) (any, error) {
	if generator, ok := sample.(interface{ AsAny() *rapid.Generator[any] }); ok {
		return generator.AsAny(), nil
	}
	text, err := json.Marshal(sample)
	return decode(string(text)), err
}

// anyType stands for the type of a value whose schema names none.
const anyType = "any"

// checkType refuses a sample that has none of the types of the arguments that its key names. What a generator will give
// is not known.
func checkType(sample any, types []string) error {
	var fits []string
	switch v := sample.(type) {
	case nil:
		fits = []string{"null"}
	case bool:
		fits = []string{"boolean"}
	case string:
		fits = []string{"string"}
	case []any:
		fits = []string{"array"}
	case object:
		fits = []string{"object"}
	case json.Number:
		fits = []string{"number"}
		if n, _ := v.Float64(); n == math.Trunc(n) {
			fits = append(fits, "integer")
		}
	default:
		return nil
	}
	if slices.ContainsFunc(types, func(name string) bool { return name == anyType || slices.Contains(fits, name) }) {
		return nil
	}
	wanted := strings.Join(slices.Compact(slices.Sorted(slices.Values(types))), " or ")
	return fmt.Errorf("%s has the type %s, and the schema wants %s", oneLine(encode(sample)), fits[0], wanted)
}

// typesOf returns the types that a schema names itself. Those of its branches and its items are listed with them.
func typesOf(s object) (types []string) {
	for _, name := range append(slices.Clip(listOf(s["type"])), s["type"]) {
		if name, ok := name.(string); ok {
			types = append(types, name)
		}
	}
	untyped := types == nil && s["anyOf"] == nil && s["oneOf"] == nil
	if untyped || slices.Contains(types, "array") && objectOf(s["items"]) == nil {
		return []string{anyType}
	}
	return types
}

// listPaths adds the path of a value, and of all that it may hold, each with its types. The items of an array have the
// array's path.
func listPaths(root, s object, path string, depth int, paths map[string][]string) {
	const maxPaths = 100_000
	if depth > maxDepth || len(paths) > maxPaths {
		return
	}
	s = flatten(root, s, 0)
	paths[path] = append(paths[path], typesOf(s)...)
	for name, property := range objectOf(s["properties"]) {
		listPaths(root, objectOf(property), path+"."+name, depth+1, paths)
	}
	for _, part := range slices.Concat(listOf(s["anyOf"]), listOf(s["oneOf"]), listOf(s["prefixItems"]), []any{s["items"]}) {
		if part, ok := part.(object); ok {
			listPaths(root, part, path, depth+1, paths)
		}
	}
}

// samplesOf returns the samples of the longest key that a path ends with.
func (a *arguments) samplesOf(path string) []any {
	for more := true; more; _, path, more = strings.Cut(path, ".") {
		if samples := a.samples[path]; samples != nil {
			return samples
		}
	}
	return nil
}

// decode returns nil for a text that is not JSON.
func decode(text string) (value any) {
	decoder := json.NewDecoder(strings.NewReader(text))
	if decoder.UseNumber(); decoder.Decode(&value) != nil {
		return nil
	}
	return value
}

// encode writes an object's keys in order.
func encode(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // it is decoded JSON
	return strings.TrimSuffix(text.String(), "\n")
}

func objectOf(value any) object {
	o, _ := value.(object)
	return o
}

func listOf(value any) []any {
	list, _ := value.([]any)
	return list
}
