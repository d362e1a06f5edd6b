// Package schema checks a call's arguments against its tool's JSON Schema.
package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"sync"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/agentlog/agentlog/internal/lru"
)

// maxCompiled is far more than the tools of the agents in one process.
const maxCompiled = 4096

var compiled = lru.New[string, *validator](maxCompiled)

// validator is a compiled schema.
type validator struct {
	*jsonschema.Resolved
	shortcut *plain
}

// byType has a function for each type that has been asked about, which returns its schema. A program has only so many
// types, so nothing is evicted.
var byType sync.Map

// For returns the schema of a struct as JSON text. It is made once for each type.
func For[Args any]() (string, error) { return Of(reflect.TypeFor[Args]()) }

// Of is [For] for a type that is known only at run time.
func Of(t reflect.Type) (string, error) {
	get, ok := byType.Load(t)
	if !ok {
		get, _ = byType.LoadOrStore(t, sync.OnceValues(func() (string, error) { return infer(t) }))
	}
	return get.(func() (string, error))()
}

func infer(t reflect.Type) (string, error) {
	schema, err := jsonschema.ForType(t, nil)
	if err != nil {
		return "", err
	}
	if schema.Type != "object" {
		return "", fmt.Errorf("its arguments must be a struct, not %s", t)
	}
	if err := addEnums(t, schema, nil); err != nil {
		return "", err
	}
	text, err := json.Marshal(schema)
	return string(text), err
}

// Usable returns an error unless text is a schema that a tool can have. If property is not empty, the schema must have
// it.
func Usable(text, property string) error {
	resolved, err := compile(text)
	if err == nil && property != "" && resolved.Schema().Properties[property] == nil {
		return fmt.Errorf("it has no argument named %q", property)
	}
	return err
}

func compile(text string) (*validator, error) {
	if known, ok := compiled.Get(text); ok {
		return known, nil
	}
	resolved, err := resolve(text)
	switch {
	case err != nil:
		return nil, fmt.Errorf("its schema cannot be used: %w", err)
	case resolved.Schema().Type != "object":
		return nil, errors.New(`its schema must have "type": "object" at its root`)
	}
	v := &validator{resolved, plainOf(resolved.Schema())}
	compiled.Add(text, v)
	return v, nil
}

// Compiles reports whether values can be checked against a schema, or a part of one.
func Compiles(text string) bool {
	_, err := resolve(text)
	return err == nil
}

func resolve(text string) (*jsonschema.Resolved, error) {
	var schema jsonschema.Schema
	if err := json.Unmarshal([]byte(text), &schema); err != nil {
		return nil, err
	}
	// The validator compiles any draft, and objects only when it is used.
	if draft, err := (&jsonschema.Schema{Schema: schema.Schema}).Resolve(nil); err != nil || draft.Validate(nil) != nil {
		return nil, fmt.Errorf("$schema %.80q is not draft 7 or 2020-12", schema.Schema)
	}
	if circular(text) {
		return nil, errors.New("a $ref leads back to itself, or is not a pointer from the root")
	}
	return schema.Resolve(nil)
}

// Check returns an error that says why args, which is JSON text, does not fit a schema. The empty schema takes any
// object.
func Check(schema, args string) error {
	if known, ok := compiled.Get(schema); ok && known.shortcut.accepts(args) {
		return nil
	}
	return validate(schema, args)
}

func validate(schema, args string) error {
	var instance any
	// Unmarshal and IsValid also refuse a repeated key, which the policy and the tool might each read differently.
	value := jsontext.Value(args)
	unread := jsonv2.Unmarshal(value, &instance)
	if value.Kind() != '{' || unread != nil && !value.IsValid() {
		return errors.New("its arguments are not a valid JSON object")
	}
	if schema == "" {
		return nil
	}
	resolved, err := compile(schema)
	if err != nil {
		return err
	}
	if err = unread; err == nil {
		err = resolved.Validate(instance)
	}
	if err != nil {
		return fmt.Errorf("its arguments do not fit the schema: %.2000s", err.Error())
	}
	return nil
}
