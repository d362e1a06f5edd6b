package schema

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// addEnums walks a type beside the schema that was made of it, and lists the values of its enums there. tag is the enum
// tag of the field that has the type, or nil. It applies to the elements of a pointer, a slice, an array or a map.
// The walk ends, since no schema is made of a recursive type.
func addEnums(t reflect.Type, s *jsonschema.Schema, tag *string) error {
	switch t.Kind() {
	case reflect.Pointer:
		return addEnums(t.Elem(), s, tag)
	case reflect.Slice, reflect.Array:
		return addEnums(t.Elem(), s.Items, tag)
	case reflect.Map:
		keys, err := valuesOfType(t.Key())
		if keys != nil {
			s.PropertyNames = &jsonschema.Schema{Enum: keys}
		}
		return cmp.Or(err, addEnums(t.Elem(), s.AdditionalProperties, tag))
	case reflect.Struct:
		if tag == nil {
			return addEnumsOfFields(t, s)
		}
	default:
	}
	values, err := valuesOfType(t)
	if err == nil && tag != nil {
		values, err = valuesOfTag(t, s, *tag, values)
	}
	if values != nil && slices.Contains(s.Types, "null") { // Otherwise the enum would forbid what the type allows.
		values = append(values, nil)
	}
	s.Enum = values
	return err
}

func addEnumsOfFields(t reflect.Type, s *jsonschema.Schema) error {
	done := map[string]bool{}
	for _, field := range slices.Backward(reflect.VisibleFields(t)) { // Of two fields with one name, the schema has the last.
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		name = cmp.Or(name, field.Name)
		if field.Anonymous || !field.IsExported() || field.Tag.Get("json") == "-" || done[name] || s.Properties[name] == nil {
			continue
		}
		done[name] = true
		tag, err := enumTag(field.Tag)
		if err == nil {
			err = addEnums(field.Type, s.Properties[name], tag)
		}
		if err != nil {
			return fmt.Errorf("field %s: %w", field.Name, err)
		}
	}
	return nil
}

// enumTag returns nil for a field that has none. Package reflect would pass over a tag that is not well formed.
func enumTag(tags reflect.StructTag) (*string, error) {
	if tag, ok := tags.Lookup("enum"); ok {
		return &tag, nil
	}
	for i, outsideQuotes := range strings.Split(strings.ReplaceAll(string(tags), `\"`, ""), `"`) {
		if i%2 == 0 && strings.HasPrefix(strings.TrimLeft(outsideQuotes, " ,"), "enum:") {
			return nil, errors.New(`its tags cannot be read; want the form json:"name" enum:"a,b"`)
		}
	}
	return nil, nil
}

// valuesOfType returns what a string type's method Enum lists. It returns nil if the type has no such method that takes
// nothing and returns a slice of strings, since other libraries have methods of that name.
func valuesOfType(t reflect.Type) ([]any, error) {
	if t.Kind() != reflect.String {
		return nil, nil
	}
	method := reflect.New(t).MethodByName("Enum")
	if !method.IsValid() {
		return nil, nil
	}
	if m := method.Type(); m.NumIn() != 0 || m.NumOut() != 1 || m.Out(0).Kind() != reflect.Slice || m.Out(0).Elem().Kind() != reflect.String {
		return nil, nil
	}
	var values []any
	for _, value := range method.Call(nil)[0].Seq2() {
		if slices.Contains(values, any(value.String())) {
			return nil, fmt.Errorf("%s.Enum has %q twice", t, value.String())
		}
		values = append(values, value.String())
	}
	if values == nil {
		return nil, fmt.Errorf("%s.Enum has no values", t)
	}
	return values, nil
}

// valuesOfTag reads an enum tag. If the type has values of its own, the tag may only narrow them.
func valuesOfTag(t reflect.Type, s *jsonschema.Schema, tag string, ofType []any) (values []any, err error) {
	for text := range strings.SplitSeq(tag, ",") {
		var value any
		switch text = strings.TrimSpace(text); {
		case text == "":
			return nil, fmt.Errorf("the enum tag %q has an empty value", tag)
		case t.Kind() == reflect.String:
			value = text
		case s.Type != "integer" && !slices.Contains(s.Types, "integer"):
			return nil, fmt.Errorf("an enum tag is for strings and integers, not for %s", t)
		case reflect.Zero(t).CanInt():
			value, err = strconv.ParseInt(text, 10, t.Bits())
		default:
			value, err = strconv.ParseUint(text, 10, t.Bits())
		}
		switch {
		case err != nil, ofType != nil && !slices.Contains(ofType, value):
			return nil, fmt.Errorf("the enum tag has %q, which is no %s", text, t)
		case slices.Contains(values, value):
			return nil, fmt.Errorf("the enum tag has %q twice", text)
		}
		values = append(values, value)
	}
	return values, nil
}
