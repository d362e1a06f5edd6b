package runtime

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/overflow"
)

// requestSize is what the state knows of a request's length. It is taken before the model is called, since the state
// moves on meanwhile.
type requestSize struct {
	fold.Size
	request Request
	// listed and told are the model's window in the built-in table and on its server, or zero.
	listed, told int
	isTurn       bool
	wasShortened bool // after a refusal
}

func sizeOf(s *fold.State, request Request) requestSize {
	return requestSize{
		Size: s.Size(), request: request,
		listed: int(cmp.Or(s.Listing(s.Model()), new(eventlog.Listing)).Window), told: s.ServerWindow(s.Model()).Told,
		isTurn: s.Errand() == nil && !s.Setup().Program, wasShortened: s.Pressure().Overflows > 0,
	}
}

// refused is the estimate of a request whose length may be why it failed, where no limit was named. Otherwise it is zero.
// No list of phrases knows every server, so any refusal of a turn that is longer than the last one counts, once.
func (z *requestSize) refused(failed *eventlog.ModelFailed) int {
	unexplained := failed.Fault == eventlog.FaultRequest || failed.Fault == eventlog.FaultPassing && failed.RetryAfter == 0
	mayBeTooLong := unexplained && !z.wasShortened && z.Counted > z.Accepted
	if z.isTurn && z.Accepted > 0 && (mayBeTooLong || failed.Fault == eventlog.FaultTooLong && failed.Window == 0 && failed.Read == 0) {
		return z.Estimate
	}
	return 0
}

// The evidence that a server has cut a request short must be strong, since some report usage that means nothing.
const (
	// leastRead is most of 2,048 tokens, the smallest window that any server has by default.
	leastRead = 1536
	// framing is more than a chat template adds to a message or leaves out.
	framing = 32
)

// cutShort is the error of a reply whose usage shows that the server left a part of the request out, which may be the goal.
type cutShort struct {
	input, estimate int
	read            int // the most that the server is known to have read at once
}

func (c *cutShort) Error() string {
	return fmt.Sprintf("the server read %d tokens of a request of about %d, so it seems to leave out whatever is beyond about %d. %s",
		c.input, c.estimate, c.read, overflow.Advice)
}

// checkRead returns a [*cutShort] or nil. A request that is well within a known window is above suspicion.
func (z *requestSize) checkRead(reply Reply) error {
	madeRoom := slices.ContainsFunc(reply.FilesLeftOut, func(files eventlog.FilesLeftOut) bool { return files.ForRoom })
	if !z.isTurn || reply.Usage == nil || len(reply.Passes) > 0 || madeRoom || 2*z.Estimate < cmp.Or(reply.Window, z.listed) {
		return nil
	}
	input := int(reply.Usage.Input)
	if read := max(input, z.Base); read >= leastRead && z.isShort(input) {
		return &cutShort{input, z.Estimate, read}
	}
	return nil
}

// isShort reports whether a server's count of the input is too low for the whole request.
func (z *requestSize) isShort(input int) bool {
	var least int
	// A server that cuts a message fills its window exactly, and a window is most often a power of two, or one less.
	switch atLimit := input >= z.Most && (isPowerOfTwo(input) || isPowerOfTwo(input+1)); {
	case atLimit && z.Base == 0 && isPowerOfTwo(input): // The estimate is only our own count, which may be well below the server's.
		least = z.Estimate * 14 / 10
	case atLimit:
		least = z.Estimate - framing
	case z.Base == 0 || z.leavesOutCache(input):
		return false
	case z.Tracked && z.Estimate <= z.Most: // It has read this much before, so only a restart with less room could explain it.
		least = z.Base - framing
	case z.Tracked: // Some text, such as a table's rules, has less than half the tokens that we count.
		least = z.Base + z.Added/3 - framing
	case input == z.Base || z.Base > 2*z.Accepted: // Such a count is a constant, or not of the request at all.
		return false
	default:
		least = z.Estimate * 2 / 3
	}
	// A server may rightly drop old reasoning, and what it counts for a file is its own affair.
	return input < least && input < least-z.Unseen-(z.Counted-z.request.TextTokens())*3/2
}

// leavesOutCache reports whether a count is about that of what is new since the last request. A server that drops
// messages keeps the prompt and the tools, so its count is more by those.
func (z *requestSize) leavesOutCache(input int) bool {
	added, kept := z.Counted-z.Accepted, fold.SetupTokens(z.request.Prompt, z.request.Tools)
	return input > added/2 && input < added*3/2 && (!z.Tracked || input < kept/2+added && kept > added/2)
}

func isPowerOfTwo(n int) bool { return bits.OnesCount(uint(n)) == 1 }
