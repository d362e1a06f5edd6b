package transcript

import (
	"cmp"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
)

type sweInfo struct {
	ExitStatus scalar `json:"exit_status"` // "submitted" for failures too, so it is no outcome
	Stats      struct {
		Cost     scalar `json:"instance_cost"`
		Sent     tokens `json:"tokens_sent"`
		Received tokens `json:"tokens_received"`
	} `json:"model_stats"`
	Config maybe[struct {
		Environment struct {
			Cwd scalar `json:"cwd"`
		} `json:"environment"`
	}] `json:"config"`
}

func (d *document) sweAgent(v value) ([]*conversation, error) {
	var run struct {
		History []message `json:"history"`
		Info    sweInfo   `json:"info"`
		Steps   maybe[[]struct {
			State jsontext.Value `json:"state"` // an object, or a string that holds one
		}] `json:"trajectory"`
		Config jsontext.Value `json:"replay_config"` // an object, or a string that holds one
	}
	if err := d.decode(v, &run); err != nil {
		return nil, err
	}
	var config struct {
		Agent struct {
			Model struct {
				Name scalar `json:"name"`
			} `json:"model"`
		} `json:"agent"`
		Problem struct {
			ID scalar `json:"id"`
		} `json:"problem_statement"`
	}
	_ = json.Unmarshal([]byte(argumentsOf(run.Config)), &config, lenient) // it only gives labels
	c := sweConversation(formatSWE, run.History, run.Info, config.Problem.ID)
	c.start.Model = string(config.Agent.Model.Name)
	if steps := run.Steps.value; len(steps) > 0 {
		var state struct {
			Dir scalar `json:"working_dir"`
		}
		_ = json.Unmarshal([]byte(argumentsOf(steps[0].State)), &state, lenient) // without it, the folder is not known
		c.workIn(state.Dir)
	}
	if stats := run.Info.Stats; stats.Sent.n > 0 { // there are only totals, and zero in a demonstration
		c.add(0, &eventlog.UsageReported{Usage: &eventlog.Usage{Input: stats.Sent.n, Output: stats.Received.n}, Cost: stats.Cost.money()})
	}
	return []*conversation{c}, nil
}

func (d *document) miniSWEAgent(v value) ([]*conversation, error) {
	var run struct {
		Messages []message `json:"messages"`
		Info     sweInfo   `json:"info"`
		Instance scalar    `json:"instance_id"`
	}
	if err := d.decode(v, &run); err != nil {
		return nil, err
	}
	return []*conversation{sweConversation(formatMiniSWE, run.Messages, run.Info, run.Instance)}, nil
}

func sweConversation(format string, messages []message, info sweInfo, task scalar) *conversation {
	c := newConversation(format)
	c.label("task", task)
	c.label("ended", info.ExitStatus)
	c.workIn(info.Config.value.Environment.Cwd)
	for i := range messages {
		m := &messages[i]
		if m.Role == "user" && c.latest != nil { // once the agent works, only the harness speaks as the user
			m.Injected = "true"
		}
		c.addMessage(m)
	}
	hasCalls := slices.ContainsFunc(c.steps, func(s step) bool { return s.turn != nil && len(s.turn.calls) > 0 })
	c.start.Origin.HiddenCalls = cmp.Or(c.start.Origin.HiddenCalls, c.latest != nil && !hasCalls)
	return c
}

// ParseSWEBenchReport returns the outcomes, by task, in a report of the SWE-bench harness, or nil if data is not one.
// Trajectories do not record whether their task was resolved.
func ParseSWEBenchReport(data []byte) map[string]projector.Outcome {
	var report struct {
		Resolved   []string `json:"resolved_ids"`
		Unresolved []string `json:"unresolved_ids"`
		EmptyPatch []string `json:"empty_patch_ids"`
	}
	if json.Unmarshal(toUTF8(data), &report, lenient) != nil || report.Resolved == nil {
		return nil
	}
	outcomes := map[string]projector.Outcome{}
	for i, task := range slices.Concat(report.Resolved, report.Unresolved, report.EmptyPatch) {
		outcomes[task] = outcome(i < len(report.Resolved))
	}
	return outcomes
}
