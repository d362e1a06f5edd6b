package control_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"go.yaml.in/yaml/v3"

	script "github.com/agentlog/agentlog/runtime/runtimetest"
)

// part is whatever of OpenAPI the tests read: a path, an operation, a parameter, a body or a response.
type part struct {
	Ref         string `json:"$ref"`
	Name, In    string
	Get, Post   *part
	Parameters  []part
	RequestBody *part
	Responses   map[string]part
	Content     map[string]struct{ Schema *part }
}

type api struct {
	Paths      map[string]part
	Components struct {
		Parameters, RequestBodies, Responses map[string]part
		Schemas                              map[string]*jsonschema.Schema
	}
	operations map[string]*part // by route
	mux        *http.ServeMux
	schemas    map[string]*jsonschema.Resolved
}

var description = sync.OnceValue(func() *api {
	var tree any // it has no one shape
	check(yaml.Unmarshal(must(os.ReadFile("openapi.yaml")), &tree))
	a := decode[*api]([]byte(strings.ReplaceAll(string(must(json.Marshal(tree))), "#/components/schemas/", "#/$defs/")))
	a.operations, a.mux, a.schemas = map[string]*part{}, http.NewServeMux(), map[string]*jsonschema.Resolved{}
	for path, item := range a.Paths {
		for method, operation := range map[string]*part{"GET": item.Get, "POST": item.Post} {
			if operation != nil {
				a.operations[method+" "+path] = operation
				a.mux.Handle(method+" /api"+path, http.NotFoundHandler())
			}
		}
	}
	for _, schema := range a.Components.Schemas {
		for _, property := range schema.Properties {
			closed(property)
		}
	}
	for name := range a.Components.Schemas {
		root := closed(&jsonschema.Schema{Ref: "#/$defs/" + name, Defs: a.Components.Schemas})
		a.schemas[root.Ref] = must(root.Resolve(nil))
	}
	return a
})

// closed makes it an error to have a field that is not described. Clients get no such promise, since fields are added.
func closed(schema *jsonschema.Schema) *jsonschema.Schema {
	if schema.Items != nil {
		closed(schema.Items)
	}
	if schema.Ref != "" || schema.Properties != nil {
		schema.UnevaluatedProperties = &jsonschema.Schema{Not: new(jsonschema.Schema)}
	}
	return schema
}

func (p part) from(components map[string]part) part {
	if p.Ref == "" {
		return p
	}
	return components[p.Ref[strings.LastIndex(p.Ref, "/")+1:]]
}

func (a *api) fits(p part, mediaType string, text []byte) error {
	content, described := p.Content[mediaType]
	if !described {
		return fmt.Errorf("it has no %s", mediaType)
	}
	if content.Schema == nil {
		return nil
	}
	return a.schemas[content.Schema.Ref].Validate(decode[any](text))
}

// holds checks every answer, and the requests that were taken.
func (a *api) holds(r *http.Request, body string, response *http.Response, answer []byte) error {
	_, pattern := a.mux.Handler(r)
	operation, mediaType := a.operations[strings.Replace(pattern, " /api", " ", 1)], response.Header.Get("Content-Type")
	if response.StatusCode >= http.StatusBadRequest {
		return a.fits(a.Components.Responses["Error"], mediaType, answer)
	}
	for name := range r.URL.Query() {
		if !slices.ContainsFunc(operation.Parameters, func(p part) bool { return p.from(a.Components.Parameters).Name == name }) {
			return fmt.Errorf("it has no parameter %s", name)
		}
	}
	if body != "" {
		if err := a.fits(operation.RequestBody.from(a.Components.RequestBodies), "application/json", []byte(body)); err != nil {
			return err
		}
	}
	return a.fits(operation.Responses[strconv.Itoa(response.StatusCode)].from(a.Components.Responses), mediaType, answer)
}

func TestTheDescriptionHasEveryRouteAndNoOther(t *testing.T) {
	s := newService(t, "default: allow", script.Script(script.Say("Hi.")))
	equal(t, "routes", slices.Sorted(maps.Keys(description().operations)), slices.Sorted(slices.Values(s.handler.Routes())))
	equal(t, "what is served", s.call(http.StatusOK, "GET /openapi.yaml", ""), must(os.ReadFile("openapi.yaml")))
}

func TestEveryDescribedParameterAndFieldIsTaken(t *testing.T) {
	s, a := newService(t, "default: allow", script.Script(script.Say("Hi."))), description()
	s.start("s")
	for route, operation := range a.operations {
		route, query, fields := strings.NewReplacer("{id}", "s", "{call}", "c").Replace(route), "?", map[string]*int{}
		for _, p := range operation.Parameters {
			if p = p.from(a.Components.Parameters); p.In == "query" {
				query += p.Name + "=&"
			}
		}
		if operation.RequestBody != nil {
			a.addFields(fields, operation.RequestBody.from(a.Components.RequestBodies).Content["application/json"].Schema.Ref)
		}
		response, err := s.server.Client().Do(s.request(route+query, string(must(json.Marshal(fields)))))
		check(err)
		var refusal struct{ Error struct{ Message string } }
		if response.StatusCode >= http.StatusBadRequest {
			check(json.NewDecoder(response.Body).Decode(&refusal))
		}
		if check(response.Body.Close()); strings.Contains(refusal.Error.Message, "no use for") {
			t.Errorf("%s: %s", route, refusal.Error.Message)
		}
	}
}

func (a *api) addFields(fields map[string]*int, ref string) {
	schema := a.Components.Schemas[strings.TrimPrefix(ref, "#/$defs/")]
	for name := range schema.Properties {
		fields[name] = nil
	}
	for _, base := range schema.AllOf {
		a.addFields(fields, base.Ref)
	}
}
