package schema

import (
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// circular reports whether a schema's references may lead back to themselves without going into the value.
// Such a schema compiles, and then overflows the validator's stack, which ends the process.
// Only JSON pointers from the root can be followed here, so any other reference counts as circular.
func circular(schema string) bool {
	r := refs{open: map[string]bool{}}
	if json.Unmarshal([]byte(schema), &r.root) != nil {
		return true
	}
	return r.anywhere(r.root, 0) || r.rebased && len(r.open) > 0
}

// refs works on untyped JSON, since a pointer may lead to any part of it.
type refs struct {
	root    any
	open    map[string]bool // the references seen, and whether each is still being followed
	rebased bool            // an inner $id gives pointers another root
}

func (r *refs) anywhere(value any, depth int) bool {
	if object, ok := value.(map[string]any); ok {
		_, hasID := object["$id"].(string)
		r.rebased = r.rebased || hasID && depth > 0
		if r.loops(object) {
			return true
		}
	}
	return slices.ContainsFunc(members(value), func(member any) bool { return r.anywhere(member, depth+1) })
}

// loops follows the keywords that apply a schema to the same value again.
func (r *refs) loops(schema any) bool {
	object, _ := schema.(map[string]any)
	for keyword, value := range object {
		found := false
		switch keyword {
		case "$ref", "$dynamicRef":
			ref, isText := value.(string)
			found = isText && r.follow(ref)
		case "not", "if", "then", "else":
			found = r.loops(value)
		case "allOf", "anyOf", "oneOf", "dependentSchemas", "dependencies":
			found = slices.ContainsFunc(members(value), r.loops)
		}
		if found {
			return true
		}
	}
	return false
}

var unescapePointer = strings.NewReplacer("~1", "/", "~0", "~")

func (r *refs) follow(ref string) (loops bool) {
	if open, seen := r.open[ref]; seen {
		return open
	}
	pointer, err := url.PathUnescape(ref)
	steps := strings.Split(pointer, "/")
	if err != nil || steps[0] != "#" {
		return true
	}
	target := r.root
	for _, step := range steps[1:] {
		target = member(target, unescapePointer.Replace(step))
	}
	r.open[ref] = true
	defer func() { r.open[ref] = false }()
	return target == nil || r.loops(target)
}

func member(value any, key string) any {
	if object, ok := value.(map[string]any); ok {
		return object[key]
	}
	list, _ := value.([]any)
	if i, err := strconv.Atoi(key); err == nil && i >= 0 && i < len(list) {
		return list[i]
	}
	return nil
}

func members(value any) []any {
	if object, ok := value.(map[string]any); ok {
		return slices.Collect(maps.Values(object))
	}
	list, _ := value.([]any)
	return list
}
