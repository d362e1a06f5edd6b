package waiting

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
)

// ErrBadCursor means that a text is no cursor of this log's feed.
var ErrBadCursor = eventlog.Invalid(errors.New("bad cursor"))

// cursor is how far a reader has come. A new reader is given only the open entries up to the journal's head at that
// time, and then every entry. So a cursor has two places, which are the same once it has had those open entries.
type cursor struct {
	// seq is the last entry that the reader has had.
	seq uint64
	// from is the place after which the reader gets every entry. Its hash ties the cursor to this very journal.
	from eventlog.Head
}

func (c cursor) String() string {
	return fmt.Sprintf("w1-%d-%d-%.8x", c.seq, c.from.Seq, c.from.Hash[:])
}

// parseCursor reads a cursor, and checks that it is one of this log's.
func parseCursor(ctx context.Context, log eventlog.Log, text string) (c cursor, err error) {
	malformed := fmt.Errorf("%w: %.80q is not one that the feed has given", ErrBadCursor, text)
	parts := strings.SplitN(text, "-", 4)
	if len(parts) != 4 || parts[0] != "w1" {
		return c, malformed
	}
	seq, seqErr := strconv.ParseUint(parts[1], 10, 63)
	from, fromErr := strconv.ParseUint(parts[2], 10, 63)
	if seqErr != nil || fromErr != nil || seq > from {
		return c, malformed
	}
	c.seq = seq
	if c.from, err = headAt(ctx, log, from); err == nil && c.String() != text {
		err = fmt.Errorf("%w: %.80q is from another log, or from after the backup that this log was restored from; "+
			"start again with no cursor", ErrBadCursor, text)
	}
	return c, err
}
