//go:build unix

package main_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/model/anthropic"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/runtimetest"
	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

func TestWhatTheModelWasNotGivenIsShown(t *testing.T) {
	u := newUser(t)
	_, server := u.serve(modelserver.Replies(runtimetest.Call("fetch", "{}"), runtimetest.Call("fetch", "{}"), say("Done.")))
	files := eventlog.Content{
		{Media: &eventlog.Media{Name: "whole.pdf", Data: []byte("%PDF-1.7 %%EOF")}},
		{Media: &eventlog.Media{Name: "cut.pdf", Data: []byte("%PDF-1.7")}},
	}
	fetch := runtime.Func("fetch", "", func(context.Context, runtime.Call, struct{}) (got eventlog.Content, _ error) {
		got, files = files, nil
		return got, nil
	})
	log := must(eventlog.Open(u.path("made.db")))
	model := anthropic.New("claude-sonnet-4-5", anthropic.BaseURL(server.URL), anthropic.Effort("high"), anthropic.MaxTokens(1500))
	rt := must(runtime.Open(t.Context(), log, runtime.Agent{Name: "mine", Model: model, Tools: []runtime.Tool{fetch}, Policy: policy.MustParse("default: allow")}))
	must(rt.Send(t.Context(), "s", "Hi"))
	check(errors.Join(rt.Close(), log.Close()))

	const leftOut, off = "a note in place of 1 attachment: number 2 (the PDF is cut short).", "Thinking was off, since the limit on output"
	u.run(0, "explain", "s", "--turn", "3", "--log", "made.db").says(leftOut, off, "whole.pdf attachment of", "cut.pdf; not sent (the PDF is cut short)")
	u.run(0, "explain", "s", "--turn", "3", "--log", "made.db", "--json").says(`"files_left_out"`, `"thinking_off"`)
	if shown := u.run(0, "show", "s", "--log", "made.db").stdout; strings.Count(shown, leftOut) != 1 || strings.Count(shown, off) != 1 {
		t.Errorf("the timeline does not say each once:\n%s", shown)
	}
	u.run(0, "replay", "--log", "made.db")
	site := u.site("made.db")
	site.page(http.StatusOK, "GET /sessions/s", "").says(leftOut, off)
	site.page(http.StatusOK, "GET /sessions/s/turns/3", "").says(leftOut, off)
}
