package transcript

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
)

// trajectory is one of ATIF 1.x. It asks less than the specification does, since real writers give less.
type trajectory struct {
	atifRef
	Agent struct {
		Name  scalar   `json:"name"`
		Model scalar   `json:"model_name"`
		Tools toolDefs `json:"tool_definitions"`
		Extra maybe[struct {
			Continuation scalar `json:"continuation_index"`
		}] `json:"extra"`
	} `json:"agent"`
	Steps  []atifStep `json:"steps"`
	Totals struct {
		Input  tokens       `json:"total_prompt_tokens"`
		Output tokens       `json:"total_completion_tokens"`
		Cached tokens       `json:"total_cached_tokens"`
		Cost   scalar       `json:"total_cost_usd"`
		Extra  maybe[marks] `json:"extra"`
	} `json:"final_metrics"`
	Extra     maybe[marks] `json:"extra"`
	Subagents []trajectory `json:"subagent_trajectories"`

	// VibeLens
	Project scalar         `json:"project_path"`
	Parent  maybe[atifRef] `json:"parent_trajectory_ref"`
}

type atifRef struct {
	TrajectoryID scalar `json:"trajectory_id"`
	SessionID    scalar `json:"session_id"`
}

func (r atifRef) id() string { return string(cmp.Or(r.TrajectoryID, r.SessionID)) }

type atifStep struct {
	Source      string     `json:"source"`
	Timestamp   scalar     `json:"timestamp"`
	Message     atifText   `json:"message"`
	Model       scalar     `json:"model_name"`
	Reasoning   scalar     `json:"reasoning_content"`
	Calls       []atifCall `json:"tool_calls"`
	Observation struct {
		Results []atifResult `json:"results"`
	} `json:"observation"`
	Metrics struct {
		usage
		CostUSD scalar `json:"cost_usd"`
		Extra   maybe[struct {
			usage
			Passes maybe[[]eventlog.ModelUsage] `json:"passes"` // our own exports
		}] `json:"extra"`
	} `json:"metrics"`
	ModelCalls scalar           `json:"llm_call_count"`
	Copied     scalar           `json:"is_copied_context"`
	Extra      maybe[stepExtra] `json:"extra"`
}

// stepExtra has the specification's convention for compactions, and what our own exports add.
type stepExtra struct {
	Context contextChange `json:"context_management,omitzero"`
	// InjectedAs is the role under which the model saw a system step.
	InjectedAs eventlog.Role `json:"injected_as,omitzero"`
	Aside      bool          `json:"aside,omitzero"`
	Cwd        scalar        `json:"cwd,omitzero"` // VibeLens
}

type contextChange struct {
	Type     string `json:"type"`
	Boundary string `json:"boundary,omitzero"`
}

type atifCall struct {
	ID        scalar           `json:"tool_call_id"`
	Name      scalar           `json:"function_name"`
	Arguments jsontext.Value   `json:"arguments"`
	Extra     maybe[callExtra] `json:"extra"`
}

// callExtra keeps, in our own exports, arguments that are no JSON object.
type callExtra struct {
	Invalid string `json:"invalid_arguments"`
}

type atifResult struct {
	Call      scalar           `json:"source_call_id"`
	Content   atifText         `json:"content"`
	Subagents maybe[[]atifRef] `json:"subagent_trajectory_ref"`
	Extra     maybe[struct {
		IsError scalar `json:"is_error"`
		Outcome scalar `json:"outcome"`
	}] `json:"extra"`
}

// atifText is text and media, and never holds a call or a result.
type atifText struct{ content }

func (t *atifText) UnmarshalJSON(raw []byte) error { return t.read(raw, true) }

func (s *atifStep) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	type fields atifStep
	if err := json.UnmarshalDecode(dec, (*fields)(s)); err != nil {
		return err
	}
	s.Source = strings.ToLower(strings.TrimSpace(s.Source))
	switch {
	case s.Source == "":
		return errors.New("a step has no source")
	case s.Source != "system" && s.Source != "user" && s.Source != "agent":
		return fmt.Errorf("a step has the unknown source %.40q", s.Source)
	case s.Source != "agent" && len(s.Calls) > 0:
		return fmt.Errorf("a %s step has tool calls, which only the agent's may", s.Source)
	case slices.ContainsFunc(s.Calls, func(c atifCall) bool { return c.Name == "" }):
		return errors.New("a tool call has no function_name")
	}
	return nil
}

// atifVersion is the version that a value names, or empty if it is not ATIF.
func atifVersion(v value, k keys) string {
	if !k["schema_version"] {
		return ""
	}
	if version := strings.TrimSpace(textOf(v.member("schema_version").raw)); strings.HasPrefix(strings.ToUpper(version), "ATIF") {
		return version
	}
	return ""
}

func (d *document) atif(v value) ([]*conversation, error) {
	k := keysOf(v)
	if version := atifVersion(v, k); !strings.HasPrefix(strings.ToUpper(version)+".", "ATIF-V1.") {
		return nil, d.errorf(v.offset, "it is %.40q, and only ATIF-v1.x can be read", version)
	} else if !k["steps"] {
		return nil, d.errorf(v.offset, "the trajectory has no steps")
	}
	var t trajectory
	if err := d.decode(v, &t); err != nil {
		return nil, err
	}
	return t.appendTo(nil, nil), nil
}

// appendTo adds the trajectory, and after it those of its subagents.
func (t *trajectory) appendTo(all []*conversation, parent *conversation) []*conversation {
	r := atifReader{conversation: newConversation(formatATIF), harness: harnessNamed(t.Agent.Name)}
	r.id, r.parent, r.start.Parent = t.id(), parent, t.Parent.value.id()
	if n := t.Agent.Extra.value.Continuation; n.isSet() && t.TrajectoryID == "" && r.id != "" { // it has the id of what it continues
		r.id += "-cont-" + string(n)
	}
	r.start.Agent, r.start.Model, r.start.Tools = string(t.Agent.Name), string(t.Agent.Model), t.Agent.Tools
	r.start.Origin.Reads = r.harness.reads
	r.project(t.Project)
	r.workIn(t.Project)
	t.Totals.Extra.value.label(r.conversation)
	t.Extra.value.label(r.conversation)
	for i := range t.Steps {
		r.changeDir(t.Steps[i].Extra.value.Cwd)
		r.addStep(&t.Steps[i])
	}
	r.addTotals(t)
	if len(t.Steps) > 0 {
		all, parent = append(all, r.conversation), r.conversation
	}
	for i := range t.Subagents {
		all = t.Subagents[i].appendTo(all, parent)
	}
	return all
}
