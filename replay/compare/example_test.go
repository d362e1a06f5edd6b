package compare_test

import (
	"fmt"

	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay/compare"
)

// Five tasks are fixed and one is broken, which chance could well have done.
func ExampleSets() {
	run := func(name string, outcomes ...projector.Outcome) (set []projector.Summary) {
		for task, outcome := range outcomes {
			labels := map[string]string{"task": fmt.Sprint(task), projector.LabelOutcome: string(outcome)}
			set = append(set, projector.Summary{Session: fmt.Sprint(name, task), Labels: labels})
		}
		return set
	}
	const pass, fail = projector.Passed, projector.Failed
	before := run("before-", pass, pass, pass, fail, fail, fail, fail, fail)
	after := run("after-", pass, pass, fail, pass, pass, pass, pass, pass)

	report, err := compare.Sets(before, after, compare.Options{})
	if err != nil {
		panic(err)
	}
	s := report.Summary
	fmt.Printf("%d fixed, %d broken, p = %.2f: %s\n", s.Fixed, s.Broken, *s.PValue, s.Verdict)
	// Output: 5 fixed, 1 broken, p = 0.22: within_noise
}
