package replaytest

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/google/go-cmp/cmp"
)

const (
	acceptVariable = "AGENTLOG_ACCEPT"
	acceptAll      = "all"
	acceptedHeader = "# Differences from the kept sessions that have been accepted. " + acceptVariable + "=all go test writes this file.\n"
	maxNamed       = 5 // sessions, in one message
)

// entry is one difference with the recordings that have it, so that a new prompt is read once, and not for each session.
type entry struct {
	Difference difference
	Sessions   []string
}

type entries []entry

func (es entries) with(d difference, session string) entries {
	i := slices.IndexFunc(es, func(e entry) bool { return e.Difference == d })
	if i < 0 {
		return append(es, entry{d, []string{session}})
	}
	if !slices.Contains(es[i].Sessions, session) {
		es[i].Sessions = append(es[i].Sessions, session)
	}
	return es
}

func (es entries) has(d difference, session string) bool {
	return slices.ContainsFunc(es, func(e entry) bool { return e.Difference == d && slices.Contains(e.Sessions, session) })
}

func (es entries) filter(keep func(d difference, session string) bool) (kept entries) {
	for _, e := range es {
		for _, session := range e.Sessions {
			if keep(e.Difference, session) {
				kept = kept.with(e.Difference, session)
			}
		}
	}
	return kept
}

func (es entries) without(others entries) entries {
	return es.filter(func(d difference, session string) bool { return !others.has(d, session) })
}

// reportDifferences reports the differences that are not accepted, and the acceptances that no longer have a difference.
func reportDifferences(tb testing.TB, replays []sessionResult, path, accepting string) error {
	tb.Helper()
	var found entries
	for _, r := range replays {
		for _, d := range r.differences {
			found = found.with(d, r.name())
		}
	}
	accepted, err := readAccepted(path)
	if err != nil {
		return err
	}
	if chosen := sessionFilter(accepting); accepting != "" {
		next := found.filter(func(d difference, session string) bool { return chosen(session) || accepted.has(d, session) })
		if len(next.without(accepted))+len(accepted.without(next)) > 0 {
			if err := writeAccepted(path, next); err != nil {
				return err
			}
			// It fails, so that a build server on which the variable is set accepts nothing unseen.
			tb.Errorf("replaytest: %s has been updated. Review it, and run the test again.", path)
			accepted = next
		}
	}
	fresh, stale := found.without(accepted), accepted.without(found)
	for _, e := range fresh {
		tb.Errorf("%s: %s", e.Difference.Verdict, e)
	}
	for _, e := range stale {
		tb.Errorf("stale: %s accepts what no longer happens: %s", path, e)
	}
	if len(fresh)+len(stale) > 0 {
		tb.Logf("If all of that is meant, run the test with %s=%s, and commit %s.", acceptVariable, acceptAll, path)
	} else {
		tb.Logf("replaytest: %s replayed; accepted differences: %d", sessions(len(replays)), len(accepted))
	}
	return nil
}

func sessionFilter(ids string) func(session string) bool {
	return func(session string) bool {
		return ids == acceptAll || slices.Contains(strings.Split(ids, ","), idOf(session))
	}
}

func idOf(name string) string {
	if at := strings.LastIndex(name, "@"); at >= 0 {
		return name[:at]
	}
	return name
}

func (e entry) String() string {
	var ids []string
	for _, name := range e.Sessions[:min(len(e.Sessions), maxNamed)] {
		ids = append(ids, idOf(name))
	}
	where := "session " + strings.Join(ids, ", ")
	if more := len(e.Sessions) - len(ids); more > 0 {
		where += fmt.Sprintf(" and %d more", more)
	}
	d := e.Difference
	d.At = strings.Map(printable, d.At)
	if d.Why != "" {
		return fmt.Sprintf("%s, in %s: %s", d.At, where, strings.Map(printable, d.Why))
	}
	return fmt.Sprintf("%s, in %s (-recorded +today):\n%s", d.At, where, cmp.Diff(d.Was, d.Now))
}

// printable keeps a model's arguments on their line, and from steering a terminal.
func printable(r rune) rune {
	if !unicode.IsPrint(r) {
		return ' '
	}
	return r
}
