package pricing

import (
	"slices"

	"github.com/agentlog/agentlog/eventlog"
)

// Iteration is an entry of usage.iterations in a reply of Anthropic's.
type Iteration struct {
	Type, Model string
	Usage       eventlog.Usage
}

// maxIterations is far more than one request can run.
const maxIterations = 1000

// Passes returns a reply's total usage, and the value of [eventlog.ModelReplied.Passes]. The reply's own counts cover
// the iterations that wrote its message, and leave out the others, such as an advisor's and a compaction's.
func Passes(own eventlog.Usage, iterations []Iteration) (total eventlog.Usage, passes []eventlog.ModelUsage) {
	if len(iterations) == 0 || len(iterations) == 1 && iterations[0].Type == "message" {
		return own, nil
	}
	var (
		writing []eventlog.ModelUsage
		written eventlog.Usage
	)
	fellBack := slices.ContainsFunc(iterations, func(it Iteration) bool { return it.Type == "fallback_message" })
	for _, it := range iterations[:min(len(iterations), maxIterations)] {
		pass := eventlog.ModelUsage{Model: it.Model, Usage: it.Usage}
		total = total.Plus(it.Usage)
		if it.Type != "message" && it.Type != "fallback_message" {
			passes = append(passes, pass)
			continue
		}
		if !fellBack { // it is the reply's model, which a policy may know by another name
			pass.Model = ""
		}
		writing, written = append(writing, pass), written.Plus(it.Usage)
	}
	if len(writing) == 0 {
		writing = make([]eventlog.ModelUsage, 1)
	}
	last, unlisted := &writing[len(writing)-1], own.Beyond(written)
	last.Usage = last.Plus(unlisted)
	return total.Plus(unlisted), append(passes, writing...)
}
