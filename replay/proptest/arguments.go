package proptest

import (
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"pgregory.net/rapid"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/schema"
)

// These limits bound the arguments of one call, whatever its schema asks for.
const (
	maxDepth  = 8
	maxNodes  = 2000
	maxLength = 10_000 // of a string
	maxTries  = 10     // to meet what is not generated directly, such as "not" and "if"
)

// fitting returns arguments that fit a tool's schema, if a few tries find any.
func (d *drawing) fitting(def eventlog.ToolDef) (args string) {
	root := d.schemas[def.Schema]
	for range maxTries {
		d.nodes = maxNodes
		if args = encode(d.value(root, root, def.Name, 0)); schema.Check(def.Schema, args) == nil {
			break
		}
	}
	return args
}

// spoil makes one of the mistakes that models make. The call may happen to fit its schema all the same.
func (d *drawing) spoil(c *call) {
	c.malformed = true
	args := objectOf(decode(c.args))
	switch mistake := d.below(8); {
	case mistake == 0:
		c.tool = "no_such_tool"
	case mistake == 1 || args == nil:
		c.args = pick(d.dice, strings.TrimSuffix(c.args, "}"), "[]", "null")
	case mistake == 2 || len(args) == 0:
		args["unexpected"] = true
		c.args = encode(args)
	case mistake == 3:
		delete(args, pick(d.dice, slices.Sorted(maps.Keys(args))...))
		c.args = encode(args)
	default:
		name := pick(d.dice, slices.Sorted(maps.Keys(args))...)
		args[name] = pick[any](d.dice, nil, encode(args[name]), []any{args[name]}, "", -1, 0.5, json.Number("1e30"), true, object{})
		c.args = encode(args)
	}
}

// flatten follows a schema's $ref, and merges its allOf into it.
func flatten(root, s object, depth int) object {
	ref, refers := s["$ref"].(string)
	parts := listOf(s["allOf"])
	if !refers && parts == nil || depth > maxDepth {
		return s
	}
	if refers {
		var target any = root
		for _, key := range strings.Split(ref, "/")[1:] {
			target = objectOf(target)[strings.NewReplacer("~1", "/", "~0", "~").Replace(key)]
		}
		parts = append(slices.Clip(parts), target)
	}
	flat := without(s, "$ref", "allOf")
	for _, part := range parts {
		flat = merge(flat, flatten(root, objectOf(part), depth+1))
	}
	return flat
}

func without(s object, keywords ...string) object {
	s = maps.Clone(s)
	for _, keyword := range keywords {
		delete(s, keyword)
	}
	return s
}

// merge joins two schemas' properties and required names. Of any other keyword that both have, the second's counts.
func merge(a, b object) object {
	merged, properties := object{}, object{}
	for _, s := range []object{a, b} {
		maps.Copy(merged, s)
		maps.Copy(properties, objectOf(s["properties"]))
	}
	if required := slices.Concat(listOf(a["required"]), listOf(b["required"])); len(properties)+len(required) > 0 {
		merged["properties"], merged["required"] = properties, required
	}
	return merged
}

// value returns a sample, a value that an argument of the same name has had in this case, or a new one.
func (d *drawing) value(root, s object, path string, depth int) any {
	if d.nodes--; d.nodes < 0 || depth > 2*maxDepth {
		return nil
	}
	s = flatten(root, s, 0)
	for _, keyword := range []string{"anyOf", "oneOf"} {
		if branches := listOf(s[keyword]); len(branches) > 0 {
			return d.value(root, merge(without(s, keyword), flatten(root, objectOf(pick(d.dice, branches...)), 0)), path, depth+1)
		}
	}
	kind := d.kindOf(s, depth)
	if samples := d.samplesOf(path); samples != nil && !d.oneIn(6) {
		sample := d.sample(samples)
		if _, isList := sample.([]any); isList == (kind == "array") { // or else it is meant for the array's items
			return sample
		}
	}
	if constant, has := s["const"]; has {
		return constant
	} else if values := listOf(s["enum"]); len(values) > 0 {
		return pick(d.dice, values...)
	}
	switch kind {
	case "object":
		return d.object(root, s, path, depth)
	case "array":
		return d.array(root, s, path, depth)
	case "boolean":
		return d.oneIn(2)
	case "null":
		return nil
	}
	return d.scalar(s, kind, path[strings.LastIndex(path, ".")+1:])
}

func (d *drawing) sample(samples []any) any {
	sample := pick(d.dice, samples...)
	generator, ok := sample.(*rapid.Generator[any])
	if !ok {
		return sample
	}
	value, err := sampleValue(generator.Draw(d.t, "sample"))
	if err != nil {
		panic(err) // plans.draw reports it
	}
	return value
}

func (d *drawing) kindOf(s object, depth int) string {
	kinds := listOf(s["type"])
	switch kind, named := s["type"].(string); {
	case named:
		return kind
	case len(kinds) > 0:
		if kind, _ = pick(d.dice, kinds...).(string); kind == "null" { // which is seldom what a model sends
			kind, _ = pick(d.dice, kinds...).(string)
		}
		return kind
	case depth == 0 || s["properties"] != nil:
		return "object"
	case s["items"] != nil:
		return "array"
	}
	return pick(d.dice, "string", "integer", "boolean")
}

func (d *drawing) object(root, s object, path string, depth int) object {
	o, properties := object{}, objectOf(s["properties"])
	names := slices.Sorted(maps.Keys(properties))
	for _, required := range listOf(s["required"]) {
		if name, ok := required.(string); ok && properties[name] == nil {
			names = append(names, name)
		}
	}
	for _, name := range names {
		if slices.Contains(listOf(s["required"]), any(name)) || depth < maxDepth/2 && d.oneIn(2) {
			o[name] = d.value(root, objectOf(properties[name]), path+"."+name, depth+1)
		}
	}
	if others, isMap := s["additionalProperties"].(object); isMap && others["not"] == nil {
		for i := range d.count(s, "minProperties", "maxProperties", depth) - len(o) {
			name := "key" + strconv.Itoa(i+1)
			o[name] = d.value(root, others, path+"."+name, depth+1)
		}
	}
	return o
}

func (d *drawing) array(root, s object, path string, depth int) []any {
	items := []any{}
	for _, item := range slices.Concat(listOf(s["prefixItems"]), listOf(s["items"])) { // a tuple, in either draft
		items = append(items, d.value(root, objectOf(item), path, depth+1))
	}
	n := d.count(s, "minItems", "maxItems", depth)
	if len(items) > 0 && objectOf(s["items"]) == nil {
		return items
	}
	for tries := 0; len(items) < n && tries < n*maxTries && d.nodes > 0; tries++ {
		item := d.value(root, objectOf(s["items"]), path, depth+1)
		if s["uniqueItems"] != true || !slices.ContainsFunc(items, func(other any) bool { return encode(other) == encode(item) }) {
			items = append(items, item)
		}
	}
	return items
}

// count returns how many items or properties to make. Deep down it is as few as may be, so that recursion ends.
func (d *drawing) count(s object, least, most string, depth int) int {
	n := int(min(numberAt(s, least, 0), maxNodes))
	if depth < maxDepth/2 {
		n += pick(d.dice, 0, 1, 1, 2, 3)
	}
	return int(min(float64(n), numberAt(s, most, maxNodes)))
}

func numberAt(s object, keyword string, otherwise float64) float64 {
	if number, ok := s[keyword].(json.Number); ok {
		if n, err := number.Float64(); err == nil {
			return n
		}
	}
	return otherwise
}

// scalar returns a string or a number. It often reuses one, so that calls meet on the same thing even without samples.
func (d *drawing) scalar(s object, kind, name string) (value any) {
	key := name + encode(without(s, "description"))
	if used := d.used[key]; len(used) > 0 && d.oneIn(2) {
		return pick(d.dice, used...)
	}
	if kind == "string" {
		value = d.text(s)
	} else {
		value = d.number(s, kind == "integer")
	}
	d.used[key] = append(d.used[key], value)
	return value
}

var formats = map[string][]string{
	"date":      {"2026-01-05", "1999-12-31", "2040-02-29"},
	"date-time": {"2026-01-05T12:00:00Z", "1999-12-31T23:59:59-08:00"},
	"time":      {"12:00:00Z", "23:59:59-08:00"},
	"email":     {"ann@example.invalid", "bob@example.invalid"},
	"uri":       {"https://example.invalid/", "https://example.invalid/a?b=c"},
	"uuid":      {"00000000-0000-4000-8000-000000000001", "00000000-0000-4000-8000-000000000002"},
}

// letters has nothing of which a path, an address or a command could be made, since the tools really run.
var letters = rapid.SampledFrom([]rune("abzABZ019_é日"))

func (d *drawing) text(s object) string {
	least, most := int(min(numberAt(s, "minLength", 0), maxLength)), int(min(numberAt(s, "maxLength", maxLength), maxLength))
	format, _ := s["format"].(string)
	if pattern, ok := s["pattern"].(string); ok {
		return rapid.StringMatching(pattern).Draw(d.t, "text")
	} else if values := formats[format]; values != nil {
		return pick(d.dice, values...)
	}
	n := max(min(least+pick(d.dice, 0, 1, 1, 2, 3, 5, 8, 40), most), 0)
	return string(rapid.SliceOfN(letters, n, n).Draw(d.t, "text"))
}

// number favours the bounds and the values around zero.
func (d *drawing) number(s object, whole bool) json.Number {
	const widest = 1 << 53 // above this, a float64 skips integers
	step := 0.01
	if whole {
		step = 1
	}
	if multiple := numberAt(s, "multipleOf", 0); multiple > 0 && (!whole || multiple >= 1) {
		step = multiple
	}
	least := max(math.Ceil(numberAt(s, "minimum", -widest)/step), math.Floor(numberAt(s, "exclusiveMinimum", -widest)/step)+1, -widest)
	most := min(math.Floor(numberAt(s, "maximum", widest)/step), math.Ceil(numberAt(s, "exclusiveMaximum", widest)/step)-1, widest)
	if least > most { // the range is narrower than a step
		low := numberAt(s, "minimum", numberAt(s, "exclusiveMinimum", -widest))
		high := numberAt(s, "maximum", numberAt(s, "exclusiveMaximum", widest))
		return json.Number(strconv.FormatFloat(low/2+high/2, 'f', -1, 64))
	}
	steps := pick(d.dice, least, most, 0, 1, -1, float64(d.below(10)), float64(d.below(100)), float64(d.below(10_000)))
	if steps < least || steps > most || d.oneIn(4) {
		steps = float64(rapid.Int64Range(int64(least), int64(most)).Draw(d.t, "number"))
	}
	if step < 1 {
		return json.Number(strconv.FormatFloat(steps/(1/step), 'f', -1, 64)) // 7/100 is 0.07, and 7*0.01 is not
	}
	return json.Number(strconv.FormatFloat(steps*step, 'f', -1, 64))
}
