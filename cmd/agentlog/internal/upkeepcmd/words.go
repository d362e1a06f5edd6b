package upkeepcmd

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay/upkeep"
)

// withAdvice adds to an error what the user can do about it.
func withAdvice(env *cli.Env, err error) error {
	switch {
	case errors.Is(err, fs.ErrExist):
		return fmt.Errorf("%w, and is never replaced; give another name", err)
	case errors.Is(err, eventlog.ErrDamaged) && !env.Log.IsDatabase():
		return fmt.Errorf("%w. Nothing was changed; agentlog salvage puts what is whole into a new file", err)
	}
	return err
}

// unindexedPage starts a page with the sessions whose events could not be folded.
func unindexedPage(t upkeep.Totals) *screen.Page {
	p := new(screen.Page)
	for _, r := range t.Unfolded {
		p.Line(screen.Bad(r.Session+" is kept as it is, and cannot be indexed: "), screen.Plain(r.Reason))
	}
	return p
}

func fileSize(bytes int64) string {
	if bytes < 1e6 {
		return fmt.Sprintf("%.0f kB", float64(bytes)/1e3)
	}
	return fmt.Sprintf("%.1f MB", float64(bytes)/1e6)
}

func sessionsAndEvents(sessions int, events uint64) string {
	return screen.Count(sessions, "session") + " and " + screen.Count(events, "event")
}
