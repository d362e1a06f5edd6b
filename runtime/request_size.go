package runtime

import (
	"cmp"
	"fmt"
	"math/bits"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/overflow"
	"github.com/agentlog/agentlog/projector"
)

// requestSize is what the state knows of a request's length. It is taken before the model is called, since the state
// moves on meanwhile.
type requestSize struct {
	projector.Size
	request Request
	// listed and told are the model's window in the built-in table and on its server, or zero.
	listed, told int
	isTurn       bool
	wasShortened bool // after a refusal
}

func sizeOf(s *projector.State, request Request) requestSize {
	return requestSize{
		Size: s.Size(), request: request,
		listed: int(cmp.Or(s.Listing(s.Model()), new(eventlog.Listing)).Window), told: s.ServerWindow(s.Model()).Told,
		isTurn: s.Errand() == nil && !s.Setup().Program, wasShortened: s.Pressure().Overflows > 0,
	}
}

// refused is the estimate of a request whose length may be why it failed, where no limit was named. Otherwise it is zero.
// No list of phrases knows every server, so any refusal of a turn that is longer than the last one counts, once.
func (z *requestSize) refused(failed *eventlog.ModelFailed) int {
	mayBeTooLong := failed.Fault == eventlog.FaultRequest && !z.wasShortened && z.Counted > z.Accepted
	if z.isTurn && z.Accepted > 0 && (mayBeTooLong || failed.Fault == eventlog.FaultTooLong && failed.Window == 0) {
		return z.Estimate
	}
	return 0
}

// The evidence that a server has cut a request short must be strong, since some report usage that means nothing.
const (
	// smallestWindow is the least that any server has by default.
	smallestWindow = 2048
	// minShortfall is more than a chat template adds or leaves out.
	minShortfall = 200
)

// checkRead fails a reply whose usage shows that the server left a part of the request out, which may be the goal.
func (z *requestSize) checkRead(reply Reply) error {
	if !z.isTurn || reply.Usage == nil || len(reply.Passes) > 0 || reply.MediaLeftOut || 2*z.Estimate < cmp.Or(reply.Window, z.listed) {
		return nil
	}
	input := int(reply.Usage.Input)
	window := max(input, z.LastInput) // the most that the server is known to have read at once
	if window < smallestWindow*3/4 || !z.isShort(input) {
		return nil
	}
	if usual := 1 << bits.Len(uint(window-1)); usual < z.Estimate {
		window = usual
	}
	window = cmp.Or(reply.Window, window)
	return &ModelError{Fault: eventlog.FaultTooLong, Window: window, Err: fmt.Errorf(
		"the server read %d tokens of a request of about %d, so it seems to leave out whatever is beyond a window of %d. %s",
		input, z.Estimate, window, overflow.Advice)}
}

// isShort reports whether a server's count of the input is too low for the whole request.
func (z *requestSize) isShort(input int) bool {
	atUsualWindow := bits.OnesCount(uint(input)) == 1 || bits.OnesCount(uint(input+1)) == 1
	added := z.Counted - z.Accepted
	var least int
	switch {
	case z.LastInput > 0 && atUsualWindow:
		least = z.Estimate - minShortfall
	case z.Tracked: // At least half of what has been added since the last request must show.
		least = z.Estimate - max(added/2, minShortfall)
	case atUsualWindow:
		least = z.Estimate * 2 / 3
	case z.LastInput == 0 || input == z.LastInput || z.LastInput > 2*z.Accepted || input > added*2/3 && input < added*3/2:
		return false // Such a count may be a constant, or not of the request at all, or may leave out what was cached.
	default:
		least = z.Estimate * 2 / 3
	}
	// A server may rightly drop old reasoning, and what it counts for a file is its own affair.
	return input < least && input < least-z.Unseen-(z.Counted-z.request.TextTokens())*3/2
}
