package atif

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/chatmsg"
	"github.com/agentlog/agentlog/internal/clients"
	"github.com/agentlog/agentlog/internal/loose"
	"github.com/agentlog/agentlog/replay/transcript/internal/convo"
)

// trajectory is an ATIF trajectory. It requires less than the specification does, since real writers provide less.
type trajectory struct {
	reference
	Agent struct {
		Name  loose.Scalar     `json:"name"`
		Model loose.Scalar     `json:"model_name"`
		Tools chatmsg.ToolDefs `json:"tool_definitions"`
		Extra loose.Maybe[struct {
			Continuation loose.Scalar `json:"continuation_index"`
		}] `json:"extra"`
	} `json:"agent"`
	Steps  []step `json:"steps"`
	Totals struct {
		Input  loose.Tokens                   `json:"total_prompt_tokens"`
		Output loose.Tokens                   `json:"total_completion_tokens"`
		Cached loose.Tokens                   `json:"total_cached_tokens"`
		Cost   loose.Scalar                   `json:"total_cost_usd"`
		Extra  loose.Maybe[convo.Annotations] `json:"extra"`
	} `json:"final_metrics"`
	Extra     loose.Maybe[convo.Annotations] `json:"extra"`
	Subagents []trajectory                   `json:"subagent_trajectories"`

	// VibeLens
	Project loose.Scalar           `json:"project_path"`
	Parent  loose.Maybe[reference] `json:"parent_trajectory_ref"`
}

type reference struct {
	TrajectoryID loose.Scalar `json:"trajectory_id"`
	SessionID    loose.Scalar `json:"session_id"`
}

func (r reference) id() string { return string(cmp.Or(r.TrajectoryID, r.SessionID)) }

type step struct {
	Source      string               `json:"source"`
	Timestamp   loose.Scalar         `json:"timestamp"`
	Message     chatmsg.PlainContent `json:"message"`
	Model       loose.Scalar         `json:"model_name"`
	Reasoning   loose.Scalar         `json:"reasoning_content"`
	Calls       []toolCall           `json:"tool_calls"`
	Observation struct {
		Results []toolResult `json:"results"`
	} `json:"observation"`
	Metrics struct {
		chatmsg.Usage
		CostUSD loose.Scalar `json:"cost_usd"`
		Extra   loose.Maybe[struct {
			chatmsg.Usage
			Passes loose.Maybe[[]eventlog.ModelUsage] `json:"passes"` // our own exports
		}] `json:"extra"`
	} `json:"metrics"`
	ModelCalls loose.Scalar           `json:"llm_call_count"`
	Copied     loose.Scalar           `json:"is_copied_context"`
	Extra      loose.Maybe[stepExtra] `json:"extra"`
}

// stepExtra has the specification's fields for compactions, and those that our own exports add.
type stepExtra struct {
	Context contextChange `json:"context_management,omitzero"`
	// InjectedAs is the role under which the model saw a system step.
	InjectedAs eventlog.Role `json:"injected_as,omitzero"`
	Aside      bool          `json:"aside,omitzero"`
	Cwd        loose.Scalar  `json:"cwd,omitzero"` // VibeLens
	// SentBy is the author of a user step.
	SentBy string `json:"agentlog_sent_by,omitzero"`
}

type contextChange struct {
	Type     string `json:"type"`
	Boundary string `json:"boundary,omitzero"`
}

type toolCall struct {
	ID        loose.Scalar           `json:"tool_call_id"`
	Name      loose.Scalar           `json:"function_name"`
	Arguments jsontext.Value         `json:"arguments"`
	Extra     loose.Maybe[callExtra] `json:"extra"`
}

// callExtra keeps, in our own exports, arguments that are not a JSON object.
type callExtra struct {
	Invalid string `json:"invalid_arguments"`
}

type toolResult struct {
	Call      loose.Scalar             `json:"source_call_id"`
	Content   chatmsg.PlainContent     `json:"content"`
	Subagents loose.Maybe[[]reference] `json:"subagent_trajectory_ref"`
	Extra     loose.Maybe[struct {
		IsError loose.Scalar `json:"is_error"`
		Outcome loose.Scalar `json:"outcome"`
	}] `json:"extra"`
}

func (s *step) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	type fields step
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
	case slices.ContainsFunc(s.Calls, func(c toolCall) bool { return c.Name == "" }):
		return errors.New("a tool call has no function_name")
	}
	return nil
}

// appendTo appends the trajectory's conversation to all, followed by those of its subagents.
func (t *trajectory) appendTo(all []*convo.Conversation, parent *convo.Conversation) []*convo.Conversation {
	r := reader{Conversation: convo.New(clients.ATIF), harness: profileOf(t.Agent.Name)}
	r.ID, r.Parent, r.Start.Parent = t.id(), parent, t.Parent.Value.id()
	if n := t.Agent.Extra.Value.Continuation; n.IsSet() && t.TrajectoryID == "" && r.ID != "" { // A continuation has the id of what it continues.
		r.ID += "-cont-" + string(n)
	}
	r.Start.Agent, r.Start.Model, r.Start.Tools = string(t.Agent.Name), string(t.Agent.Model), t.Agent.Tools
	r.Start.Origin.Reads = r.harness.Reads
	r.SetProject(t.Project)
	r.SetFolder(t.Project)
	t.Totals.Extra.Value.ApplyTo(r.Conversation)
	t.Extra.Value.ApplyTo(r.Conversation)
	for i := range t.Steps {
		r.ChangeDir(t.Steps[i].Extra.Value.Cwd)
		r.addStep(&t.Steps[i])
	}
	r.addTotals(t)
	if len(t.Steps) > 0 {
		all, parent = append(all, r.Conversation), r.Conversation
	}
	for i := range t.Subagents {
		all = t.Subagents[i].appendTo(all, parent)
	}
	return all
}
