package eventlog

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/agentlog/agentlog/eventlog/internal/boltfile"
)

// Move gives the log at from the path to, which may be on another file system. It fails with [ErrBusy] if a process has
// the log open, and with [os.ErrExist] if there is a file at to. The old name goes only once the new file is synced, so a
// crash leaves one of the two or both. If from is a symbolic link, the file that it leads to stays.
func Move(from, to string) error {
	old, err := awaitWriter(locate(from), toReplace, nil)
	if err != nil {
		return err
	}
	defer old.Close()
	publish := func(temp, path string) error {
		heir, err := openWriter(place{to, temp}, toReplace, nil)
		if err != nil {
			return err
		}
		if err := errors.Join(succeed(context.Background(), old, heir), heir.Close()); err != nil {
			return err
		}
		return boltfile.Publish(temp, path)
	}
	if err := old.db.CopyTo(to, publish); err != nil {
		return fileError(to, err)
	}
	if !boltfile.MovesOpenFiles {
		_ = old.Close() // it was only read
	}
	if err := os.Remove(from); err != nil {
		return fmt.Errorf("the log was copied to %s, but the old file is still there: %w", to, err)
	}
	return nil
}
