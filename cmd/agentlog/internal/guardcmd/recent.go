package guardcmd

import (
	"cmp"
	"context"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/agentlog/agentlog/internal/guard/setup"
	"github.com/agentlog/agentlog/internal/sorting"
	"github.com/agentlog/agentlog/replay/source"
)

// These bound how much of a client's history is read. People keep gigabytes of it.
const (
	recentAge   = 30 * 24 * time.Hour
	recentFiles = 200
	recentBytes = 128 << 20
	recentTime  = 20 * time.Second
)

// recentSessions returns the sessions in up to limit of the transcripts that a client has written since a time, the
// latest first. It returns nil if there is none.
func recentSessions(ctx context.Context, client string, since time.Time, limit int) (*source.Set, error) {
	folder, err := setup.Transcripts(client)
	if err != nil {
		return nil, err
	}
	type transcript struct {
		path string
		fs.FileInfo
	}
	var found []transcript
	// The final slash has the walk follow a link. A folder that cannot be read has no sessions to offer.
	err = filepath.WalkDir(folder+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && filepath.Ext(path) == ".jsonl" {
			if info, err := entry.Info(); err == nil && info.ModTime().After(since) {
				found = append(found, transcript{path, info})
			}
		}
		return ctx.Err()
	})
	sorting.Func(found, func(a, b transcript) int {
		return cmp.Or(b.ModTime().Compare(a.ModTime()), cmp.Compare(a.path, b.path))
	})
	var paths []string
	left := int64(recentBytes)
	for _, file := range found {
		if file.Size() <= left && len(paths) < limit {
			paths, left = append(paths, file.path), left-file.Size()
		}
	}
	if err != nil || len(paths) == 0 {
		return nil, err
	}
	return source.Find(ctx, paths...)
}
