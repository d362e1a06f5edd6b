package filelog

import (
	"errors"
	"fmt"
	"os"

	"github.com/agentlog/agentlog/internal/atomicfile"
	"github.com/agentlog/agentlog/internal/storage"
	"github.com/agentlog/agentlog/internal/storage/boltfile"
)

// Move copies a log to a new path and then removes the old name. It calls prepare with both files before the copy gets
// its name. logfile.Move documents the guarantees.
func Move(from, to string, prepare func(old, successor storage.Engine) error) error {
	old, err := awaitReplacing(from, nil)
	if err != nil {
		return err
	}
	defer old.Close()
	publish := func(temp, path string) error {
		successor, err := openWriter(storage.Location{Name: to, Path: temp}, forReplacing, nil)
		if err != nil {
			return err
		}
		if err := errors.Join(prepare(old, successor), successor.Close()); err != nil {
			return err
		}
		return atomicfile.Publish(temp, path)
	}
	if err := old.volume().db.CopyTo(to, publish); err != nil {
		return FileError(to, err)
	}
	if !boltfile.MovesOpenFiles {
		_ = old.Close() // it was only read
	}
	if err := os.Remove(from); err != nil {
		return fmt.Errorf("the log was copied to %s, but the old file is still there: %w", to, err)
	}
	return nil
}
