// Package taubench reads the results of tau-bench and tau2-bench.
package taubench

import (
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/chatmsg"
	"github.com/agentlog/agentlog/internal/clients"
	"github.com/agentlog/agentlog/internal/jsonfile"
	"github.com/agentlog/agentlog/internal/loose"
	"github.com/agentlog/agentlog/internal/sorting"
	"github.com/agentlog/agentlog/replay/transcript/internal/convo"
	"github.com/agentlog/agentlog/replay/transcript/internal/format"
)

// Shapes lists the layouts that this package recognises.
var Shapes = []format.Shape{
	{
		Name: "tau-bench", Matches: format.HasKeys("traj"),
		Evidence: format.ByOwnKeys, ReadValue: readRun, NeedsRoles: true,
	},
	{
		Name: "tau2-bench", Matches: format.HasKeys("simulations"),
		Evidence: format.ByOwnKeys, ReadValue: readTau2Results, NeedsRoles: true,
	},
	{
		Name: "tau2-bench", Matches: isTau2Simulation,
		Evidence: format.ByOwnKeys, ReadValue: readTau2Simulation, NeedsRoles: true,
	},
}

func isTau2Simulation(_ jsonfile.Value, k jsonfile.Keys) bool {
	return k.Has("messages", "termination_reason") && !k["traj"] && !k["trajectory_format"]
}

func readRun(d *jsonfile.Document, v jsonfile.Value) ([]*convo.Conversation, error) {
	var run struct {
		TaskID loose.Scalar      `json:"task_id"`
		Trial  loose.Scalar      `json:"trial"`
		Reward loose.Scalar      `json:"reward"`
		Traj   []chatmsg.Message `json:"traj"`
	}
	if err := d.Decode(v, &run); err != nil {
		return nil, err
	}
	c := convo.New(clients.TauBench)
	c.SetLabel("task", run.TaskID)
	c.SetLabel("trial", run.Trial)
	c.SetReward(run.Reward)
	c.AddMessages(run.Traj)
	return []*convo.Conversation{c}, nil
}

type tau2Simulation struct {
	ID          loose.Scalar `json:"id"`
	TaskID      loose.Scalar `json:"task_id"`
	Trial       loose.Scalar `json:"trial"`
	Termination loose.Scalar `json:"termination_reason"`
	RewardInfo  struct {
		Reward loose.Scalar `json:"reward"`
	} `json:"reward_info"`
	Messages []chatmsg.Message `json:"messages"`
}

func readTau2Results(d *jsonfile.Document, v jsonfile.Value) (all []*convo.Conversation, err error) {
	var results struct {
		Info struct {
			Agent struct {
				LLM loose.Scalar `json:"llm"`
			} `json:"agent_info"`
			Environment struct {
				Domain loose.Scalar                             `json:"domain_name"`
				Policy loose.Scalar                             `json:"policy"`
				Tools  loose.Maybe[map[string]chatmsg.ToolSpec] `json:"tool_defs"`
			} `json:"environment_info"`
		} `json:"info"`
		Simulations []tau2Simulation `json:"simulations"`
	}
	if err := d.Decode(v, &results); err != nil {
		return nil, err
	}
	var tools []eventlog.ToolDef
	for _, name := range sorting.Keys(results.Info.Environment.Tools.Value) {
		spec := results.Info.Environment.Tools.Value[name]
		spec.Name = loose.Scalar(name)
		tools = append(tools, spec.Def())
	}
	for _, simulation := range results.Simulations {
		c := simulation.conversation()
		c.Start.Model, c.Start.Prompt = string(results.Info.Agent.LLM), string(results.Info.Environment.Policy)
		c.Start.Tools = tools
		c.SetLabel("domain", results.Info.Environment.Domain)
		all = append(all, c)
	}
	return all, nil
}

func readTau2Simulation(d *jsonfile.Document, v jsonfile.Value) ([]*convo.Conversation, error) {
	var simulation tau2Simulation
	if err := d.Decode(v, &simulation); err != nil {
		return nil, err
	}
	return []*convo.Conversation{simulation.conversation()}, nil
}

func (s *tau2Simulation) conversation() *convo.Conversation {
	c := convo.New(clients.Tau2Bench)
	c.ID = string(s.ID)
	c.SetLabel("task", s.TaskID)
	c.SetLabel("trial", s.Trial)
	c.SetLabel("ended", s.Termination)
	c.SetReward(s.RewardInfo.Reward)
	// The harness opens with a canned greeting. An agent that works alone opens with a call.
	if first := slices.IndexFunc(s.Messages, func(m chatmsg.Message) bool { return m.Role != "system" }); first >= 0 {
		if m := &s.Messages[first]; m.Role == "assistant" && len(m.ToolCalls.Value) == 0 && m.Usage.Counts() == nil {
			m.Injected = "true"
		}
	}
	c.AddMessages(s.Messages)
	return c
}
