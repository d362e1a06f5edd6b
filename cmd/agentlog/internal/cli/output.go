package cli

import (
	"io"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/internal/private"
)

// Output is where a command writes. Results go to Stdout, and everything else to Stderr.
type Output struct {
	Stdout, Stderr io.Writer
	// JSON is set by --json.
	JSON bool
}

// Print writes a command's result: the document with --json, and otherwise the page, which is built only then.
func Print[Document any](env *Env, document Document, page func() *screen.Page) error {
	if env.JSON {
		return screen.PrintJSON(env.Stdout, document)
	}
	return page().Print(env.Stdout)
}

// Notice writes a page to standard error. A failure is ignored, since there is nowhere left to report it.
func (o *Output) Notice(page *screen.Page) { _ = page.Print(o.Stderr) }

// Warn writes one line to standard error.
func (o *Output) Warn(text string) {
	page := new(screen.Page)
	page.Line(screen.Caution(text))
	o.Notice(page)
}

// PrintError writes an error to standard error, on one line and without the passwords of database URLs.
func (o *Output) PrintError(err error) {
	parts := strings.FieldsFunc(withoutPasswords(err.Error()), func(r rune) bool { return r == '\n' || r == '\t' })
	page := new(screen.Page)
	page.Line(screen.Bad("agentlog: "), screen.Plain(strings.Join(parts, " ")))
	o.Notice(page)
}

// Logger returns a logger that writes to standard error.
func (o *Output) Logger() *slog.Logger { return slog.New(slog.NewTextHandler(o.Stderr, nil)) }

// Interactive reports whether there is a person at a terminal who can answer a question.
func (o *Output) Interactive() bool {
	return screen.IsTerminal(os.Stdin) && screen.IsTerminal(o.Stderr)
}

// KeepPrivate is the PreRun of every command that prints or quotes what sessions hold. If standard output is redirected
// to a file, it makes that file as private as the log. The file may belong to another user, as under sudo. Its mode is
// then that user's choice, so the command only warns.
func (o *Output) KeepPrivate(*cobra.Command, []string) {
	if file, isFile := o.Stdout.(*os.File); isFile {
		if err := private.Restrict(file); err != nil {
			o.Warn("agentlog: the output goes to a file, and " + err.Error())
		}
	}
}
