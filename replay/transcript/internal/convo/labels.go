package convo

import (
	"cmp"

	"github.com/agentlog/agentlog/internal/loose"
	"github.com/agentlog/agentlog/projector"
)

// Annotations are the fields that benchmarks, data sets and our own exports write beside a conversation.
type Annotations struct {
	Task       loose.Scalar `json:"task"`
	TaskID     loose.Scalar `json:"task_id"`
	InstanceID loose.Scalar `json:"instance_id"`
	Trial      loose.Scalar `json:"trial"`
	Project    loose.Scalar `json:"project"`
	Reward     loose.Scalar `json:"reward"`
	Resolved   loose.Scalar `json:"resolved"`
	Outcome    loose.Scalar `json:"outcome"`

	Exported loose.Maybe[*Provenance] `json:"agentlog"`
}

// Provenance is what one of our exports records about a session where the export's format has no field for it.
type Provenance struct {
	Session     string            `json:"session"`
	Parent      string            `json:"parent,omitempty"`
	Children    []string          `json:"children,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	Folder      string            `json:"folder,omitempty"`
	Reads       []string          `json:"reads"`
	HiddenCalls bool              `json:"hidden_calls,omitzero"`
}

// ApplyTo sets the conversation's labels, and for one of our exports also its id, parent, children and folder.
func (m *Annotations) ApplyTo(c *Conversation) {
	c.SetLabel("task", cmp.Or(m.TaskID, m.InstanceID, m.Task))
	c.SetLabel("trial", m.Trial)
	c.SetLabel("project", m.Project)
	c.SetReward(m.Reward)
	if _, given := m.Resolved.Quantity(); given {
		c.SetLabel(projector.LabelOutcome, loose.Scalar(taskOutcome(m.Resolved.IsSet())))
	}
	if given := projector.Outcome(m.Outcome); given == projector.Passed || given == projector.Failed {
		c.SetLabel(projector.LabelOutcome, m.Outcome)
	}
	if p := m.Exported.Value; p != nil {
		c.exported, c.ID, c.Start.Parent, c.Start.Origin.Reads = true, p.Session, p.Parent, p.Reads
		c.Start.Origin.HiddenCalls = c.Start.Origin.HiddenCalls || p.HiddenCalls
		c.SetFolder(loose.Scalar(p.Folder))
		for _, child := range p.Children {
			c.AddSubagent(child, "")
		}
		for key, value := range p.Labels {
			c.SetLabel(key, loose.Scalar(value))
		}
		delete(c.Start.Labels, projector.LabelSuperseded) // it names a session of another log
	}
}
