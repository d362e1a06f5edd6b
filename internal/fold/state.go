package fold

import (
	"slices"
)

// State is where a session stands after some prefix of its events. It is not safe for concurrent use.
// The slices, maps and pointers that its methods return are its own: read them, and change nothing.
type State struct {
	// The events alone determine these parts, and a snapshot holds them all.
	session  session   // the id, head, agent and labels
	driver   driver    // who has claimed the session, and what holds that driver back
	steering steering  // requests and rulings to pause, stop or change course
	policy   policy    // the policy in force, its amendments and the standing approvals
	inbox    inbox     // the user's messages, and what waits for the next turn
	history  history   // the messages that the model has been shown
	sizing   sizing    // what is known of the size of a request, and of the model's window
	turn     turn      // the turn or aux call under way, with its model call
	batch    batch     // the tool calls of that turn
	interim  interim   // the replies to the user while those calls wait
	past     pastCalls // the tool calls of earlier turns
	usage    usage     // the turns, calls, tokens and money so far
	clock    clock     // the recorded time, and the time worked
	tally    Tally     // how often each control has acted
	progress Progress  // what the model has reported of its work
	family   family    // the children, and the bounds that ancestors set
	copies   copies    // what the session has recorded about being a copy
	runs     runs      // how the latest runs ended
	guard    guard     // in a guarded session, its stop and how far its transcript has been read

	// These come from the log, but not from the session's own events: see [State.ReadOutside].
	copyMark    string
	rootUnheard []UnheardMessage

	layout *Layout // a cache for [State.Layout]
}

// New returns the state of a session with no events.
func New(id string) *State { return &State{session: session{ID: id}, turn: turn{Phase: PhaseIdle}} }

// NewKeepingCalls is [New] for a state that keeps all of [State.Ran] through compactions. A backtest needs that, because
// its policy may read calls that the recorded policy did not.
func NewKeepingCalls(id string) *State {
	s := New(id)
	s.past = pastCalls{keepAll: true}
	s.history = history{lazyDigest: true} // A backtest asks for no digest.
	return s
}

// NewForSummary is [New] for a state of which only a summary is wanted. It keeps no messages, which saves time.
func NewForSummary(id string) *State {
	s := New(id)
	s.history = history{summaryOnly: true}
	return s
}

// put sets a key in a map that may be nil.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

// without deletes elements in place. It returns nil if none are left, so that equal states give equal snapshots.
func without[S ~[]T, T any](all S, drop func(T) bool) S {
	if all = slices.DeleteFunc(all, drop); len(all) == 0 {
		return nil
	}
	return all
}

// last returns the last n elements of a list, or all if it has fewer.
func last[T any](list []T, n int) []T { return list[max(len(list)-n, 0):] }

// appendBounded appends to a list of which at least the last n elements are kept. It drops older ones n/4 at a time.
func appendBounded[T any](list []T, next T, n int) []T {
	if len(list) >= n+n/4 {
		list = slices.Clone(last(list, n))
	}
	return append(list, next)
}
