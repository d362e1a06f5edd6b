//go:build unix

package main_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

func TestServeHasTheFeedAndOtherCommandsPassOverItsJournal(t *testing.T) {
	u := newUser(t)
	run, _ := u.serve(modelserver.Replies(executes("echo one >> marks"), say("Done.")))
	u.run(4, run...)
	poll := func(after string) (o outcome, cursor string) {
		site := u.site()
		defer site.stop()
		text, _ := site.fetch(http.StatusOK, "GET /api/waiting?follow=false&after="+after, "")
		cursor, _, _ = strings.Cut(text[strings.LastIndex(text, "\nid: ")+len("\nid: "):], "\n")
		return outcome{T: t, command: "serve: GET /api/waiting", stdout: text}, cursor
	}
	held, cursor := poll("")
	held.says(`"kind":"approval"`, `"session":"s"`, "echo one")

	u.run(0, "verify")
	u.replaysExactly()
	if text := u.run(0, "list").stdout + u.run(0, "export").stdout; strings.Contains(text, "agentlog:waiting") {
		t.Errorf("the journal passes for a session: %s", text)
	}
	u.run(0, "approve", "s")
	u.run(0, "resume", "s")
	u.run(0, "rebuild")
	cleared, _ := poll(cursor)
	cleared.says(`"kind":"cleared"`)
}
