package source

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/observed"
	"github.com/agentlog/agentlog/replay/transcript"
)

// rolloutName has the id of a Codex thread and, in a file that a revert has begun, that of the file.
// Codex itself finds a thread's files by these, since no line has the second.
var rolloutName = regexp.MustCompile(`^rollout-.*-([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})(_[0-9a-f-]{36})?\.jsonl`)

// groupRollouts replaces the files of each reverted Codex thread by one entry, at the position of the first.
func groupRollouts(files []file) []file {
	threads, reverted := make([]string, len(files)), map[string]bool{}
	for i, f := range files {
		if name := rolloutName.FindStringSubmatch(filepath.Base(f.path)); name != nil {
			threads[i], reverted[name[1]] = name[1], reverted[name[1]] || name[2] != ""
		}
	}
	grouped, places := files[:0], map[string]int{}
	for i, f := range files {
		if !reverted[threads[i]] {
			grouped = append(grouped, f)
			continue
		}
		place, begun := places[threads[i]]
		if !begun {
			place, places[threads[i]], grouped = len(grouped), len(grouped), append(grouped, f)
		} else {
			grouped[place].size += f.size
		}
		grouped[place].rollouts = append(grouped[place].rollouts, f)
	}
	return grouped
}

var errNoFirstRollout = errors.New("it goes on from a revert, and the file with the thread's first turns is not among the sources")

// threadUnits makes one unit of the files of a thread.
func (s *Set) threadUnits(ctx context.Context, f file, wanted selection, emit func(unit)) {
	var parts []unit
	whole := unit{file: f, share: 1}
	for _, rollout := range f.rollouts {
		s.fileUnits(ctx, rollout, wanted, func(u unit) {
			if u.bytes == 0 { // it is no transcript
				emit(u)
				return
			}
			parts, whole.bytes = append(parts, u), whole.bytes+u.bytes
		})
	}
	whole.load = func() ([]*Recording, []error, error) { return loadThread(f, parts) }
	emit(whole)
}

// loadThread joins the files that can be read, and returns an error for any other.
func loadThread(f file, parts []unit) (joined []*Recording, warnings []error, failed error) {
	if !slices.ContainsFunc(f.rollouts, func(f file) bool { return rolloutName.FindStringSubmatch(filepath.Base(f.path))[2] == "" }) {
		warnings = append(warnings, errNoFirstRollout)
	}
	var sessions []transcript.Session
	for _, part := range parts {
		about := func(err error) error {
			if err == nil || part.file.path == f.path {
				return err
			}
			return Note{"its thread goes on in " + part.file.path, err}
		}
		found, said, err := part.load()
		for _, r := range found {
			sessions = append(sessions, r.parsed)
		}
		for _, warning := range said {
			warnings = append(warnings, about(warning))
		}
		failed = cmp.Or(failed, about(err))
	}
	sessions, err := joinSessions(sessions)
	for _, session := range sessions {
		joined = append(joined, &Recording{ID: session.ID, Source: f.path, parsed: session})
	}
	return joined, warnings, cmp.Or(failed, err)
}

// joinSessions makes one session of those that were read from the files of one thread. Sessions that cannot be its
// parts, because their ids differ or their times overlap, are returned as they are.
func joinSessions(sessions []transcript.Session) ([]transcript.Session, error) {
	if len(sessions) == 0 {
		return nil, nil
	}
	id := sessions[0].ID
	var files [][]eventlog.Event
	for _, s := range sessions {
		if s.ID != id {
			return sessions, nil
		}
		files = append(files, s.Events)
	}
	events, err := observed.JoinFiles(id, files)
	if err != nil || events == nil {
		return sessions, err
	}
	return []transcript.Session{{ID: id, Events: events}}, nil
}
