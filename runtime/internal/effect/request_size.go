package effect

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/overflow"
	"github.com/agentlog/agentlog/internal/tokencount"
	"github.com/agentlog/agentlog/projector"
)

// requestSize is what the state knows of a request's length. It is used to notice a server that refuses a request for
// its length without saying so, or that silently truncates it.
type requestSize struct {
	fold.Size
	request projector.Request
	// listed is the model's window in the built-in table, and served the window that its server has told. Zero is unknown.
	listed, served int
	isTurn         bool // and not an auxiliary call or the step of a program
	wasShortened   bool // the context has been shortened after a refusal already
}

func sizeOf(s *fold.State, request projector.Request) requestSize {
	return requestSize{
		Size: s.Size(), request: request,
		listed: int(cmp.Or(s.Listing(s.Model()), new(eventlog.Listing)).Window), served: s.ServerWindow(s.Model()).Listed,
		isTurn: s.AuxCall() == nil && s.Mode().UsesModel(), wasShortened: s.Pressure().Overflows > 0,
	}
}

// refusedEstimate returns the request's estimated size if its length may be why it failed and the server named no
// limit. Otherwise it returns zero. No list of phrases covers every server, so any unexplained refusal counts, once, if
// the request is longer than the last that was accepted.
func (size *requestSize) refusedEstimate(failed *eventlog.ModelFailed) int {
	unexplained := failed.Fault == eventlog.FaultRequest || failed.Fault == eventlog.FaultTransient && failed.RetryAfter == 0
	mayBeTooLong := unexplained && !size.wasShortened && size.Counted > size.Accepted
	if size.isTurn && size.Accepted > 0 && (mayBeTooLong || failed.Fault == eventlog.FaultTooLong && failed.Window == 0 && failed.Read == 0) {
		return size.Estimate
	}
	return 0
}

// The evidence that a server has truncated a request must be strong, since some servers report usage that means
// nothing.
const (
	// leastRead is most of 2,048 tokens, the smallest window that any server has by default.
	leastRead = 1536
	// framing is more than a chat template adds to a message or leaves out.
	framing = 32
)

// truncatedError is the error of a reply whose usage shows that the server left out a part of the request. That part
// may have been the goal.
type truncatedError struct {
	input, estimate int
	read            int // the most that the server is known to have read at once
}

func (c *truncatedError) Error() string {
	return fmt.Sprintf("the server read %d tokens of a request of about %d, so it seems to leave out whatever is beyond about %d. %s",
		c.input, c.estimate, c.read, overflow.Advice)
}

// checkRead returns a [*truncatedError] if the server seems not to have read the whole request. A request that is well
// within a known window is never suspected.
func (size *requestSize) checkRead(reply *eventlog.ModelReplied) error {
	madeRoom := slices.ContainsFunc(reply.FilesLeftOut, func(files eventlog.FilesLeftOut) bool { return files.ForRoom })
	if !size.isTurn || reply.Usage == nil || len(reply.Passes) > 0 || madeRoom || 2*size.Estimate < cmp.Or(reply.Window, size.listed) {
		return nil
	}
	input := int(reply.Usage.Input)
	if read := max(input, size.Base); read >= leastRead && size.isTooLow(input) {
		return &truncatedError{input, size.Estimate, read}
	}
	return nil
}

// isTooLow reports whether a server's count of the input is too low for the whole request.
func (size *requestSize) isTooLow(input int) bool {
	var least int
	// A server that cuts a message fills its window exactly, and a window is most often a power of two, or one less.
	switch atLimit := input >= size.Most && (isPowerOfTwo(input) || isPowerOfTwo(input+1)); {
	case atLimit && size.Base == 0 && isPowerOfTwo(input): // The estimate is only our own count, which may be well below the server's.
		least = size.Estimate * 14 / 10
	case atLimit:
		least = size.Estimate - framing
	case size.Base == 0 || size.leavesOutCache(input):
		return false
	case size.Tracked && size.Estimate <= size.Most: // The server has read this much before, so only a restart with less room could explain it.
		least = size.Base - framing
	case size.Tracked: // Some text, such as a table's rules, has less than half the tokens that we count.
		least = size.Base + size.Added/3 - framing
	case input == size.Base || size.Base > 2*size.Accepted: // Such a count is a constant, or not of the request at all.
		return false
	default:
		least = size.Estimate * 2 / 3
	}
	// A server may rightly drop old reasoning, and what it counts for a file is its own affair.
	r := size.request
	return input < least && input < least-size.Unseen-(size.Counted-tokencount.RequestText(r.Prompt, r.Tools, r.Messages))*3/2
}

// leavesOutCache reports whether a server seems to count only what is new since the last request. That is no
// truncation: a server that drops messages keeps the prompt and the tools, so its count would include them.
func (size *requestSize) leavesOutCache(input int) bool {
	added, kept := size.Counted-size.Accepted, tokencount.Setup(size.request.Prompt, size.request.Tools)
	return input > added/2 && input < added*3/2 && (!size.Tracked || input < kept/2+added && kept > added/2)
}

func isPowerOfTwo(n int) bool { return bits.OnesCount(uint(n)) == 1 }
