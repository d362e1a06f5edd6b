package policy_test

import (
	"errors"
	"fmt"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime/policy"
)

func ExampleParse() {
	p, err := policy.Parse([]byte(`
default: ask
rules:
  - name: no-push
    when: runs(command, "git push")
    then: deny
budget: {turns: 40}
`))
	fmt.Println(p.Controls(), err)

	_, err = policy.Parse([]byte("default: ask\nbudget: {truns: 40}"))
	fmt.Println("invalid:", errors.Is(err, eventlog.ErrInvalid)) // its text has the line, and the nearest known key
	// Output:
	// [rules.no-push default budget.turns] <nil>
	// invalid: true
}

func ExamplePolicy_With() {
	fewer, err := policy.Set("budget.turns", "20")
	if err != nil {
		panic(err)
	}
	p := policy.MustParse("{default: ask, budget: {turns: 40}, drift: {repeat: {count: 3, then: [stop]}}}")
	fmt.Println(p.With(fewer, policy.Without("drift.repeat")))
	// Output: {"default":"ask","budget":{"turns":20}} <nil>
}
