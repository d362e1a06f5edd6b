package recordcmd

import (
	"context"
	"fmt"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/internal/traffic/relay"
)

// listening is the JSON of a standing listener.
type listening struct {
	URL       string            `json:"url"`
	Variables map[string]string `json:"variables"`
}

// waitForSignal prints the variables that point a program at the listener, and waits for a signal.
func (c *recordCommand) waitForSignal(ctx context.Context, address string, pairs []string) (err error) {
	document, script := listening{address, map[string]string{}}, ""
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		document.Variables[name] = value
		quoted, _ := syntax.Quote(value, syntax.LangBash) // Quote fails only on a zero byte, which no variable can have.
		script += "export " + name + "=" + quoted + "\n"
	}
	if c.env.JSON {
		err = screen.PrintJSON(c.env.Stdout, document)
	} else {
		_, err = fmt.Fprint(c.env.Stdout, script)
	}
	if err != nil {
		return err
	}
	page := new(screen.Page)
	page.Line(screen.Plain("Recording at " + address + ". Set these variables for the program. Ctrl-C stops."))
	c.env.Notice(page)
	<-ctx.Done()
	return nil
}

// summary says what was recorded, and how to look at it. log is the value of --log, if that was given.
func summary(sessions []string, counts relay.Counts, log string, ranProgram bool) *screen.Page {
	page := new(screen.Page)
	if !ranProgram && counts.Model+counts.Other == 0 {
		page.Line(screen.Plain("agentlog: no request came, so nothing was recorded"))
		return page
	}
	if counts.Model == 0 {
		explainSilence(page, counts.Other)
		return page
	}
	text := fmt.Sprintf("agentlog: recorded %s from %s", screen.Count(len(sessions), "session"), screen.Count(counts.Model, "model request"))
	if counts.Refused > 0 {
		text += fmt.Sprintf(", and refused %d of those", counts.Refused)
	}
	if counts.Nested > 0 {
		text += fmt.Sprintf("; a recorder inside this one kept %d of those in the same log", counts.Nested)
	}
	page.Line(screen.Plain(text))
	var flags []string
	if log != "" {
		flags = []string{"--log", log}
	}
	const listed = 10
	for _, id := range sessions[:min(len(sessions), listed)] {
		page.Line(screen.Plain("  " + view.CommandLine("show", []string{id}, flags...)))
	}
	if len(sessions) > listed {
		page.Line(screen.Plain("  "+strings.TrimSpace(view.CommandLine("list", nil, flags...))), screen.Quiet("  # has them all"))
	}
	return page
}

func explainSilence(page *screen.Page, otherRequests int) {
	page.Line(screen.Caution("agentlog: no model request came, so nothing was recorded. If the program did ask a model, the likely causes are:"))
	if otherRequests > 0 {
		page.Line(screen.Plainf("  It uses an API other than Messages, Responses and Chat Completions: %s passed unrecorded.",
			screen.Count(otherRequests, "other request")))
	}
	page.Line(screen.Plain("  Its code, a settings file or a .env file sets a base URL, in place of ANTHROPIC_BASE_URL or OPENAI_BASE_URL."))
	page.Line(screen.Plain(`  It is Codex with a model_provider of its own, or a script that starts Codex without -c openai_base_url="$OPENAI_BASE_URL".`))
	page.Line(screen.Plain("  It goes through Bedrock, Vertex or Azure, or it runs in a container, which has a loopback of its own."))
}
