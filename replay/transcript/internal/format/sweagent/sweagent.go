// Package sweagent reads the trajectories of SWE-agent and mini-swe-agent.
package sweagent

import (
	"cmp"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/chatmsg"
	"github.com/agentlog/agentlog/internal/clients"
	"github.com/agentlog/agentlog/internal/jsonfile"
	"github.com/agentlog/agentlog/internal/loose"
	"github.com/agentlog/agentlog/replay/transcript/internal/convo"
	"github.com/agentlog/agentlog/replay/transcript/internal/format"
)

// Shapes lists the layouts that this package recognises.
var Shapes = []format.Shape{
	{
		Name: "SWE-agent", Matches: isSWEAgent,
		Evidence: format.ByOwnKeys, ReadValue: read, NeedsRoles: true,
	},
	{
		Name: "mini-swe-agent", Matches: format.HasKeys("messages", "trajectory_format"),
		Evidence: format.ByOwnKeys, ReadValue: readMini, NeedsRoles: true,
	},
	{
		Name: "a SWE-bench report", Matches: format.HasKeys("resolved_ids"),
		Evidence: format.ByEnvelope, ReadValue: format.Refuse("a SWE-bench report"), Unlisted: true,
	},
}

func isSWEAgent(_ jsonfile.Value, k jsonfile.Keys) bool {
	return k["history"] && (k["trajectory"] || k["info"])
}

type runInfo struct {
	ExitStatus loose.Scalar `json:"exit_status"` // It is "submitted" for failures too, so it is not an outcome.
	Stats      struct {
		Cost     loose.Scalar `json:"instance_cost"`
		Sent     loose.Tokens `json:"tokens_sent"`
		Received loose.Tokens `json:"tokens_received"`
	} `json:"model_stats"`
	Config loose.Maybe[struct {
		Environment struct {
			Cwd loose.Scalar `json:"cwd"`
		} `json:"environment"`
	}] `json:"config"`
}

func read(d *jsonfile.Document, v jsonfile.Value) ([]*convo.Conversation, error) {
	var run struct {
		History []chatmsg.Message `json:"history"`
		Info    runInfo           `json:"info"`
		Steps   loose.Maybe[[]struct {
			State jsontext.Value `json:"state"` // an object, or a string that holds one
		}] `json:"trajectory"`
		Config jsontext.Value `json:"replay_config"` // an object, or a string that holds one
	}
	if err := d.Decode(v, &run); err != nil {
		return nil, err
	}
	var config struct {
		Agent struct {
			Model struct {
				Name loose.Scalar `json:"name"`
			} `json:"model"`
		} `json:"agent"`
		Problem struct {
			ID loose.Scalar `json:"id"`
		} `json:"problem_statement"`
	}
	_ = json.Unmarshal([]byte(chatmsg.ArgumentsOf(run.Config)), &config, loose.Lenient) // it only gives labels
	c := conversationOf(clients.SWEAgent, run.History, run.Info, config.Problem.ID)
	c.Start.Model = string(config.Agent.Model.Name)
	if steps := run.Steps.Value; len(steps) > 0 {
		var state struct {
			Dir loose.Scalar `json:"working_dir"`
		}
		_ = json.Unmarshal([]byte(chatmsg.ArgumentsOf(steps[0].State)), &state, loose.Lenient) // without it, the folder is not known
		c.SetFolder(state.Dir)
	}
	if stats := run.Info.Stats; stats.Sent.N > 0 { // there are only totals, and zero in a demonstration
		c.Add(0, &eventlog.UsageReported{Usage: &eventlog.Usage{Input: stats.Sent.N, Output: stats.Received.N}, Cost: stats.Cost.Dollars()})
	}
	return []*convo.Conversation{c}, nil
}

func readMini(d *jsonfile.Document, v jsonfile.Value) ([]*convo.Conversation, error) {
	var run struct {
		Messages []chatmsg.Message `json:"messages"`
		Info     runInfo           `json:"info"`
		Instance loose.Scalar      `json:"instance_id"`
	}
	if err := d.Decode(v, &run); err != nil {
		return nil, err
	}
	return []*convo.Conversation{conversationOf(clients.MiniSWEAgent, run.Messages, run.Info, run.Instance)}, nil
}

func conversationOf(format string, messages []chatmsg.Message, info runInfo, task loose.Scalar) *convo.Conversation {
	c := convo.New(format)
	c.SetLabel("task", task)
	c.SetLabel("ended", info.ExitStatus)
	c.SetFolder(info.Config.Value.Environment.Cwd)
	for i := range messages {
		m := &messages[i]
		if m.Role == "user" && c.Latest != nil { // once the agent works, only the harness speaks as the user
			m.Injected = "true"
		}
		c.AddMessage(m)
	}
	hasCalls := slices.ContainsFunc(c.Steps, func(s convo.Step) bool { return s.Turn != nil && len(s.Turn.Calls) > 0 })
	c.Start.Origin.HiddenCalls = cmp.Or(c.Start.Origin.HiddenCalls, c.Latest != nil && !hasCalls)
	return c
}
