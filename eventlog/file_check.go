package eventlog

import (
	"context"
	"errors"
	"fmt"

	"github.com/agentlog/agentlog/eventlog/internal/boltfile"
)

// Check looks for the damage that reading the sessions would not find: in the file's pages, in frames
// that no session reaches, and in sessions whose heads are lost. Nothing may append meanwhile.
// It cannot see a file that was swapped for an older, whole copy of itself.
func (f *File) Check(ctx context.Context) error {
	err := boltfile.CheckPages(f.path)
	if damage, ok := errors.AsType[boltfile.Damage](err); ok {
		return fmt.Errorf("%s: %w: %s", f.path, ErrBadPages, string(damage))
	} else if err != nil {
		return fileError(f.path, err)
	}
	if err := f.Warning(); err != nil {
		return err
	}
	var listed, framed uint64
	for stream, err := range f.Sessions(ctx) {
		if err != nil {
			return err
		}
		listed += stream.Head.Seq
	}
	return f.view(ctx, func(s *store) error {
		for offset := uint64(0); offset < s.tape.Len(); {
			frame, next, err := s.tape.Frame(offset)
			if err != nil {
				return damaged("%w", err)
			}
			c := cursor{data: frame}
			if h := c.runHeader(); c.err == nil {
				framed += h.head.Seq - h.after
			}
			offset = next
			if ctx.Err() != nil {
				return ctx.Err()
			}
		}
		if framed != listed {
			return damaged("the file holds %d events, but its sessions account for %d", framed, listed)
		}
		return nil
	})
}
