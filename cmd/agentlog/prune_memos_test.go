//go:build unix

package main_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/runtime/runtimetest"
)

func TestPruningACustomerErasesTheirMemos(t *testing.T) {
	onFileAndDatabase(t, func(u *user, _ bool) {
		const fact = "Quillfeather lives at Zebra Yard."
		run, server := u.serve(inTurn(runtimetest.Call("remember", `{"fact": "`+fact+`"}`), say("Done."),
			runtimetest.Call("recall", `{"query": "Quillfeather"}`), say("Done."), say("Done."), say("Done.")))
		u.write("agent.yaml", "memory: shop\npolicy: policy.yaml")
		u.write("policy.yaml", "default: allow\nmemory: {recall: 3}")
		run = append(run, "--agent", "agent.yaml")
		u.run(0, append(run, "--label", "customer=1042")...)
		u.run(0, append(run, "--id", "asked")...)
		u.run(0, append(run, "--id", "shown", "Quillfeather")...)
		u.run(0, "verify", "--save-heads", "heads.json")

		u.run(0, "prune", "--label", "customer=1042", "--dry-run").
			says("in shop written by s", "asked wrote or recalled 1 erased memo", "Would prune 1 session", "and 1 memo")
		u.run(0, "memory").says(fact)
		o := u.run(0, "prune", "--label", "customer=1042", "--json")
		memos := decode[struct {
			Memos []struct {
				Memory   string   `json:"memory"`
				Session  string   `json:"session"`
				CopiedIn []string `json:"copied_in"`
			} `json:"memos"`
		}](o).Memos
		if got := fmt.Sprint(memos); got != "[{shop s [asked shown]}]" || strings.Contains(o.stdout, "Zebra") {
			u.Errorf("got %s", o.stdout)
		}
		u.run(0, "memory").says("Nothing is remembered.")
		u.run(0, "verify", "--heads", "heads.json").says("2 held, 2 pruned, 0 lost")
		if u.run(0, append(run, "--id", "later", "Quillfeather")...); strings.Contains(lastBody(server), "Zebra") {
			u.Error("the memo was recalled")
		}
	})
}
