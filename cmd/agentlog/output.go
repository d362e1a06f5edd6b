package main

import (
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/internal/private"
	"github.com/agentlog/agentlog/replay/source"
)

// output prints the document or the page, as --json has it.
func output[Document any](a *app, document Document, page func() *screen.Page) error {
	if a.json {
		return screen.PrintJSON(a.stdout, document)
	}
	return page().Print(a.stdout)
}

// quotingCommands print what sessions hold, or reports that quote it.
var quotingCommands = []string{"export", "show", "tail", "list", "explain", "diff", "replay", "compare", "memory"}

// restrictOutput gives a file that one of those commands is redirected to the mode of the log itself. The shell has made
// that file, and it may be another user's, as under sudo. Its mode is then that user's choice, and the command goes on.
func (a *app) restrictOutput(root *cobra.Command) {
	file, isFile := a.stdout.(*os.File)
	for _, cmd := range root.Commands() {
		if isFile && slices.Contains(quotingCommands, cmd.Name()) {
			cmd.PreRun = func(*cobra.Command, []string) {
				if err := private.Restrict(file); err != nil {
					a.say("agentlog: the output goes to a file, and " + err.Error())
				}
			}
		}
	}
}

func (a *app) say(text string) {
	page := new(screen.Page)
	page.Line(screen.Caution(text))
	_ = page.Print(a.stderr) // there is nowhere left to report to
}

func (a *app) complain(err error) {
	p := new(screen.Page)
	p.Line(screen.Bad("agentlog: "), screen.Plain(strings.Join(strings.FieldsFunc(withoutPasswords(err.Error()), func(r rune) bool { return r == '\n' || r == '\t' }), " ")))
	_ = p.Print(a.stderr) // there is nowhere left to report to
}

func (a *app) logger() *slog.Logger { return slog.New(slog.NewTextHandler(a.stderr, nil)) }

// warnOf reports a log that has opened, but may lack its last commit.
func (a *app) warnOf(log interface{ Warning() error }) {
	if err := log.Warning(); err != nil {
		_ = view.Notes(source.Notes{Warnings: []source.Note{{File: a.log, Err: err}}}, false).Print(a.stderr)
	}
}

// tell reports what went by the way. Where that is all there was, it ends the command: a page of zeros would mislead.
func (a *app) tell(notes source.Notes, sessions int, err error) error {
	if a.endProgress != nil {
		a.endProgress()
	}
	_ = view.Notes(notes, screen.IsTerminal(a.stderr)).Print(a.stderr) // there is nowhere left to report to
	if err == nil && sessions == 0 {
		return unreadable(notes)
	}
	return err
}

func unreadable(notes source.Notes) error {
	if len(notes.Broken) > 0 {
		return exitBadInput
	}
	return nil
}
