package transcript

import (
	"cmp"

	"github.com/agentlog/agentlog/projector"
)

// marks is what benchmarks and data sets write beside a conversation.
type marks struct {
	Task       scalar `json:"task"`
	TaskID     scalar `json:"task_id"`
	InstanceID scalar `json:"instance_id"`
	Trial      scalar `json:"trial"`
	Project    scalar `json:"project"`
	Reward     scalar `json:"reward"`
	Resolved   scalar `json:"resolved"`
	Outcome    scalar `json:"outcome"`

	Exported maybe[*provenance] `json:"agentlog"`
}

// provenance is what an export says of a session that its format has no field for.
type provenance struct {
	Session     string            `json:"session"`
	Parent      string            `json:"parent,omitempty"`
	Children    []string          `json:"children,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	Folder      string            `json:"folder,omitempty"`
	Reads       []string          `json:"reads"`
	HiddenCalls bool              `json:"hidden_calls,omitzero"`
}

func (m *marks) label(c *conversation) {
	c.label("task", cmp.Or(m.TaskID, m.InstanceID, m.Task))
	c.label("trial", m.Trial)
	c.label("project", m.Project)
	c.reward(m.Reward)
	if _, given := m.Resolved.quantity(); given {
		c.label(projector.LabelOutcome, scalar(outcome(m.Resolved.isSet())))
	}
	if given := projector.Outcome(m.Outcome); given == projector.Passed || given == projector.Failed {
		c.label(projector.LabelOutcome, m.Outcome)
	}
	if p := m.Exported.value; p != nil {
		c.exported, c.id, c.start.Parent, c.start.Origin.Reads = true, p.Session, p.Parent, p.Reads
		c.start.Origin.HiddenCalls = c.start.Origin.HiddenCalls || p.HiddenCalls
		c.workIn(scalar(p.Folder))
		for _, child := range p.Children {
			c.nameSubagent(child, "")
		}
		for key, value := range p.Labels {
			c.label(key, scalar(value))
		}
		delete(c.start.Labels, projector.LabelSuperseded) // it names a session of another log
	}
}
