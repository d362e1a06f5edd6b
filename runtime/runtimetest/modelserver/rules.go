package modelserver

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

var (
	toolName = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)
	// realSignature matches signed or encrypted reasoning from a real provider, which this server cannot verify and so accepts.
	realSignature = regexp.MustCompile(`^[a-zA-Z0-9+/_=-]{64,}$`)
)

// common holds the members that all three APIs have.
type common struct {
	Model       string   `json:"model"`
	Stream      bool     `json:"stream"`
	Temperature *float64 `json:"temperature"`
	TopP        *float64 `json:"top_p"`
}

func (c common) check(messages int) error {
	switch {
	case c.Model == "":
		return errors.New("model is required")
	case messages == 0:
		return errors.New("at least one message is required")
	}
	return nil
}

func (c common) checkSampling(maxTemperature float64) error {
	switch {
	case c.Temperature != nil && (*c.Temperature < 0 || *c.Temperature > maxTemperature):
		return fmt.Errorf("temperature must be from 0 to %g", maxTemperature)
	case c.TopP != nil && (*c.TopP < 0 || *c.TopP > 1):
		return errors.New("top_p must be from 0 to 1")
	}
	return nil
}

func missingTool(name string) error {
	return fmt.Errorf("tool_choice names %q, which is not among the tools", name)
}

func checkTool(name string, schema jsontext.Value) error {
	var root struct {
		Type string `json:"type"`
	}
	switch {
	case !toolName.MatchString(name):
		return fmt.Errorf("tool name %q does not match %s", name, toolName)
	case json.Unmarshal(schema, &root) != nil || root.Type != "object":
		return fmt.Errorf("the schema of tool %q must have the type object", name)
	}
	return nil
}

// callTracker pairs calls with their results.
type callTracker struct{ seen, open []string }

func (t *callTracker) call(id string, form *regexp.Regexp, tool, args string) error {
	switch {
	case !form.MatchString(id):
		return fmt.Errorf("call id %q does not match %s", id, form)
	case slices.Contains(t.seen, id):
		return fmt.Errorf("call id %q is not unique", id)
	case !toolName.MatchString(tool):
		return fmt.Errorf("tool name %q does not match %s", tool, toolName)
	case jsontext.Value(args).Kind() != '{' || !jsontext.Value(args).IsValid():
		return fmt.Errorf("the arguments of call %q are not an object", id)
	}
	t.seen, t.open = append(t.seen, id), append(t.open, id)
	return nil
}

func (t *callTracker) result(id string) error {
	i := slices.Index(t.open, id)
	if i < 0 {
		return fmt.Errorf("the result for %q answers no open call", id)
	}
	t.open = slices.Delete(t.open, i, i+1)
	return nil
}

func (t *callTracker) checkAllAnswered() error {
	if len(t.open) > 0 {
		return fmt.Errorf("calls %q have no result right after them", t.open)
	}
	return nil
}

// checkParts checks that content is a string, or a list of parts of the given types.
func checkParts(content jsontext.Value, types ...string) error {
	if content.Kind() == '"' {
		return nil
	}
	var parts []struct {
		Type string `json:"type"`
	}
	if json.Unmarshal(content, &parts) != nil || len(parts) == 0 {
		return errors.New("content must be a string or a list of parts")
	}
	for _, part := range parts {
		if !slices.Contains(types, part.Type) {
			return fmt.Errorf("a part of type %q is not allowed here", part.Type)
		}
	}
	return nil
}
