package effect

import (
	"errors"
	"fmt"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
)

// Content is checked before it is recorded, so that what the log would refuse fails one call and not the whole session.
const (
	// maxContentSize leaves room for invalid UTF-8, each byte of which is stored as three.
	maxContentSize = eventlog.MaxEventSize / 4
	maxBlocks      = 10_000
)

// CheckContent refuses content from outside that cannot be recorded. The error reads on from "the message is".
func CheckContent(content eventlog.Content) error {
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

// Storable returns a tool's result, or a note in its place if it cannot be recorded.
func Storable(result eventlog.Content) eventlog.Content {
	if err := CheckContent(result); err != nil {
		return ResultLost("it is " + err.Error())
	}
	return result
}

// ResultLost stands in for a result that the model cannot be shown. It must not read as a failure, since the model
// might then repeat a write.
func ResultLost(why string) eventlog.Content {
	return eventlog.Text("The tool ran, but what it returned cannot be shown: " + strings.TrimSuffix(why, ".") + ".")
}
