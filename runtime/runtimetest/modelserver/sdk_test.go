package modelserver_test

import (
	"encoding/json"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/responses"

	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

// filler sets every field of one of the SDKs' parameters. Of a union it sets the chosen variant, or else the first.
type filler struct {
	chosen map[reflect.Type]int
	unions []reflect.Type // that it has met
	open   []reflect.Type // that it is inside, so that recursive types end
}

func exportedFields(t reflect.Type) (fields []reflect.StructField) {
	for field := range t.Fields() {
		if field.IsExported() {
			fields = append(fields, field)
		}
	}
	return fields
}

var wordStart = regexp.MustCompile(`([a-z])([A-Z])`)

// typeOf guesses the "type" of a union's variant from the name of its field, for those that the SDK does not fill in.
func typeOf(variant string) string {
	if strings.HasSuffix(variant, "Message") {
		return "message"
	}
	return strings.ToLower(wordStart.ReplaceAllString(strings.TrimPrefix(variant, "Of"), "${1}_$2"))
}

func (f *filler) fill(v reflect.Value, name, variant string) {
	t := v.Type()
	switch kind := t.Kind(); {
	case slices.Contains(f.open, t), strings.HasSuffix(t.PkgPath(), "/constant"):
	case kind == reflect.String:
		text, special := map[string]string{"Role": "user", "Type": typeOf(variant)}[name]
		if !special {
			text = "AAAA"
		}
		v.SetString(text)
	case kind == reflect.Bool:
		v.SetBool(true)
	case v.CanInt():
		v.SetInt(1)
	case v.CanFloat():
		v.SetFloat(1)
	case kind == reflect.Interface && t.NumMethod() == 0:
		v.Set(reflect.ValueOf(map[string]any{}))
	case kind == reflect.Map:
		v.Set(reflect.MakeMap(t))
	case kind == reflect.Pointer && !slices.Contains(f.open, t.Elem()):
		v.Set(reflect.New(t.Elem()))
		f.fill(v.Elem(), name, variant)
	case kind == reflect.Slice && t.Elem().Kind() != reflect.Uint8:
		v.Set(reflect.MakeSlice(t, 1, 1))
		f.fill(v.Index(0), name, variant)
	case kind == reflect.Struct:
		f.fillStruct(v, variant)
	}
}

func (f *filler) fillStruct(v reflect.Value, variant string) {
	t, fields := v.Type(), exportedFields(v.Type())
	f.open = append(f.open, t)
	if _, isUnion := t.FieldByName("paramUnion"); isUnion {
		f.unions, fields = append(f.unions, t), fields[f.chosen[t]:][:1]
		variant = fields[0].Name
	}
	for _, field := range fields {
		f.fill(v.FieldByIndex(field.Index), field.Name, variant)
	}
	f.open = f.open[:len(f.open)-1]
}

// everyForm returns requests that between them have every field, and every variant of every union, of a parameter type.
func everyForm(t *testing.T, params reflect.Type) (bodies []string) {
	seen := map[reflect.Type]bool{}
	for queue := []map[reflect.Type]int{{}}; len(queue) > 0; queue = queue[1:] {
		f, value := filler{chosen: queue[0]}, reflect.New(params).Elem()
		f.fill(value, "", "")
		body, err := json.Marshal(value.Interface())
		if err != nil {
			t.Fatal(err)
		}
		bodies = append(bodies, string(body))
		for _, union := range f.unions {
			for i := 1; i < len(exportedFields(union)) && !seen[union]; i++ {
				next := maps.Clone(f.chosen)
				next[union] = i
				queue = append(queue, next)
			}
			seen[union] = true
		}
	}
	return bodies
}

// The values in these requests make no sense together, so the server may refuse them, but never for their form.
func TestEveryFormThatTheSDKsCanSendIsKnown(t *testing.T) {
	for params, path := range map[reflect.Type]string{
		reflect.TypeFor[anthropic.MessageNewParams]():     "messages",
		reflect.TypeFor[anthropic.BetaMessageNewParams](): "messages",
		reflect.TypeFor[openai.ChatCompletionNewParams](): "chat/completions",
		reflect.TypeFor[responses.ResponseNewParams]():    "responses",
	} {
		server := modelserver.Start(t, func(modelserver.Request) modelserver.Answer { return modelserver.Answer{} })
		bodies, told := everyForm(t, params), map[string]bool{}
		for _, body := range bodies {
			if request, _, _ := postBody(t, server, path, body); strings.HasPrefix(request.Rejected, "malformed") && !told[request.Rejected] {
				told[request.Rejected] = true
				t.Errorf("%s: %s", params, request.Rejected)
			}
		}
		if t.Logf("%s has %d forms", params, len(bodies)); len(bodies) < 20 {
			t.Errorf("%s has too few forms: the SDK may mark its unions in another way", params)
		}
	}
}
