package runtime

import (
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
)

// Content is checked before it is recorded, so that what the log would refuse fails one call, not the session.
const (
	// maxContentSize leaves room for invalid UTF-8, each byte of which is stored as three.
	maxContentSize = eventlog.MaxEventSize / 4
	maxBlocks      = 10_000
)

func checkContent(content eventlog.Content) error {
	size := 0
	for _, b := range content {
		size += len(b.Text)
		if r := b.Reasoning; r != nil {
			size += len(r.Text)
		}
		if o := b.Opaque; o != nil {
			size += len(o.Provider) + len(o.Data)
		}
		if c := b.Call; c != nil {
			size += len(c.ID) + len(c.ProviderID) + len(c.Tool) + len(c.Args)
		}
		if m := b.Media; m != nil {
			size += len(m.Type) + len(m.Name) + len(m.URL) + len(m.Data)
		}
		if b.Result != nil {
			return errors.New("not valid: only the runtime makes result blocks")
		}
	}
	if size > maxContentSize || len(content) > maxBlocks {
		return fmt.Errorf("%w: the limits are %d MiB and %d blocks", eventlog.ErrTooLarge, maxContentSize>>20, maxBlocks)
	}
	return nil
}

func checkReply(reply Reply) error {
	if reply.Finish == eventlog.FinishFull { // what mends it is a shorter request
		return &ModelError{Fault: eventlog.FaultTooLong, Begun: reply.Usage == nil, Err: errors.New("the reply ran into the end of the model's window")}
	}
	if calls := len(reply.Content.Calls()); calls > fold.MaxCalls {
		return fmt.Errorf("the reply makes %d calls; the limit is %d", calls, fold.MaxCalls)
	}
	for _, b := range reply.Content { // the log would repair these, and they must be neither repaired nor used
		if b.Call != nil && !utf8.ValidString(b.Call.Args) || b.Opaque != nil && !utf8.ValidString(b.Opaque.Data) {
			return errors.New("the reply has arguments or reasoning state that are not UTF-8")
		}
	}
	if err := checkContent(reply.Content); err != nil {
		return fmt.Errorf("the reply is %w", err)
	}
	return nil
}
