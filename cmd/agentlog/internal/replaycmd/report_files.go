package replaycmd

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/ci"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/web"
	"github.com/agentlog/agentlog/internal/logfile"
	"github.com/agentlog/agentlog/internal/peek"
	"github.com/agentlog/agentlog/internal/private"
)

// reportFiles name the files to which a command also writes its report, for a build server or a browser.
type reportFiles struct{ junit, markdown, html string }

func (f *reportFiles) addTo(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.junit, "junit", "", "also write the report as JUnit XML to this `FILE`")
	cmd.Flags().StringVar(&f.markdown, "markdown", "", "also write the report as Markdown to this `FILE`")
	cmd.Flags().StringVar(&f.html, "html", "", "also write the report as a web page to this `FILE`, which needs no other")
}

func (f *reportFiles) wanted() bool { return f.junit != "" || f.markdown != "" || f.html != "" }

// check finds a bad path before any work is done or paid for, and keeps a report from overwriting sessions.
func (f *reportFiles) check() error {
	for _, path := range []string{f.junit, f.markdown, f.html} {
		if path == "" {
			continue
		}
		if _, err := os.Stat(filepath.Dir(path)); err != nil {
			return fmt.Errorf("the report cannot be written: %w", err)
		}
		if info, err := os.Stat(path); err == nil && (info.IsDir() || holdsSessions(path)) {
			return fmt.Errorf("%s is a folder, a log or a transcript; the report needs a file of its own", path)
		}
	}
	return nil
}

func holdsSessions(path string) bool {
	head := peek.File(path, logfile.SniffLen)
	return len(head) > 0 && (head[0] == '{' || head[0] == '[' || logfile.Sniff(head))
}

// write writes the files that were asked for. It builds the reports only if they are needed.
func (f *reportFiles) write(report func() *ci.Report, page func() *web.Report) error {
	if !f.wanted() {
		return nil
	}
	built := report()
	junit, err := built.JUnit()
	if err == nil && f.junit != "" {
		err = private.WriteFile(f.junit, junit)
	}
	if err == nil && f.markdown != "" {
		err = private.WriteFile(f.markdown, built.Markdown())
	}
	if err == nil && f.html != "" {
		err = private.WriteFile(f.html, page().HTML())
	}
	if err != nil {
		return fmt.Errorf("write the report: %w", err)
	}
	return nil
}
