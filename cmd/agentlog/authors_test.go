//go:build unix

package main_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

func TestMessagesLabelsAndForksNameTheirAuthors(t *testing.T) {
	u := newUser(t)
	run, server := u.serve(modelserver.Replies(say("Done."), say("Again.")))
	u.run(0, run...)
	u.run(0, "export").says(`"by":"` + cli.UserName() + `"`)
	u.run(0, "send", "s", "More", "--by", "ana@example.com")
	u.run(0, "resume", "s")
	u.run(0, "label", "s", "outcome=passed", "--by", "bo")
	u.run(0, "fork", "s", "--at", "1", "--id", "f", "--by", "cy", "Otherwise")
	u.run(0, "show", "s").says("ana@example.com", "labelled outcome=passed by bo")
	u.run(0, "show", "f").says("forked by cy")
	u.run(0, "export", "--session", "f").says(`"Otherwise"}],"by":"cy"`)
	u.run(0, "export", "--session", "s", "--format", "atif").says(`"agentlog_sent_by":"ana@example.com"`)
	u.replaysExactly()

	if masked := u.run(0, "export", "--session", "s", "--mask", "ana@example.com").stdout; strings.Contains(masked, "ana@") {
		t.Error("the masked export has the author")
	}
	for _, request := range server.Requests() {
		if strings.Contains(request.Body, "ana@") {
			t.Errorf("the model is told the author: %s", request.Body)
		}
	}
	site := u.site("agentlog.db")
	site.page(http.StatusOK, "GET /sessions/s", "").says("from ana@example.com", "labelled outcome=passed by bo")
	site.page(http.StatusOK, "GET /sessions/f", "").says("forked by cy")
}
