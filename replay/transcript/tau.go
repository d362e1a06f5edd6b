package transcript

import (
	"maps"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
)

func (d *document) tauRun(v value) ([]*conversation, error) {
	var run struct {
		TaskID scalar    `json:"task_id"`
		Trial  scalar    `json:"trial"`
		Reward scalar    `json:"reward"`
		Traj   []message `json:"traj"`
	}
	if err := d.decode(v, &run); err != nil {
		return nil, err
	}
	c := newConversation(formatTau)
	c.label("task", run.TaskID)
	c.label("trial", run.Trial)
	c.reward(run.Reward)
	c.addMessages(run.Traj)
	return []*conversation{c}, nil
}

type tau2Simulation struct {
	ID          scalar `json:"id"`
	TaskID      scalar `json:"task_id"`
	Trial       scalar `json:"trial"`
	Termination scalar `json:"termination_reason"`
	RewardInfo  struct {
		Reward scalar `json:"reward"`
	} `json:"reward_info"`
	Messages []message `json:"messages"`
}

func (d *document) tau2Results(v value) (all []*conversation, err error) {
	var results struct {
		Info struct {
			Agent struct {
				LLM scalar `json:"llm"`
			} `json:"agent_info"`
			Environment struct {
				Domain scalar                     `json:"domain_name"`
				Policy scalar                     `json:"policy"`
				Tools  maybe[map[string]toolSpec] `json:"tool_defs"`
			} `json:"environment_info"`
		} `json:"info"`
		Simulations []tau2Simulation `json:"simulations"`
	}
	if err := d.decode(v, &results); err != nil {
		return nil, err
	}
	var tools []eventlog.ToolDef
	for _, name := range slices.Sorted(maps.Keys(results.Info.Environment.Tools.value)) {
		spec := results.Info.Environment.Tools.value[name]
		spec.Name = scalar(name)
		tools = append(tools, spec.def())
	}
	for _, simulation := range results.Simulations {
		c := simulation.conversation()
		c.start.Model, c.start.Prompt = string(results.Info.Agent.LLM), string(results.Info.Environment.Policy)
		c.start.Tools = tools
		c.label("domain", results.Info.Environment.Domain)
		all = append(all, c)
	}
	return all, nil
}

func (d *document) tau2Simulation(v value) ([]*conversation, error) {
	var simulation tau2Simulation
	if err := d.decode(v, &simulation); err != nil {
		return nil, err
	}
	return []*conversation{simulation.conversation()}, nil
}

func (s *tau2Simulation) conversation() *conversation {
	c := newConversation(formatTau2)
	c.id = string(s.ID)
	c.label("task", s.TaskID)
	c.label("trial", s.Trial)
	c.label("ended", s.Termination)
	c.reward(s.RewardInfo.Reward)
	// The harness opens with a canned greeting. An agent that works alone opens with a call.
	if first := slices.IndexFunc(s.Messages, func(m message) bool { return m.Role != "system" }); first >= 0 {
		if m := &s.Messages[first]; m.Role == "assistant" && len(m.ToolCalls.value) == 0 && m.Usage.counts() == nil {
			m.Injected = "true"
		}
	}
	c.addMessages(s.Messages)
	return c
}
