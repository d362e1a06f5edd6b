package runtime

import (
	"errors"
	"fmt"

	"github.com/agentlog/agentlog/eventlog"
)

// RequestOption adds something to an [Operator]'s request.
type RequestOption func(*remarks)

type remarks struct {
	eventlog.Author
	args string
	seen uint64
	uses extra
}

// extra is a set of the options that only some requests take.
type extra int

const (
	editsArgs extra = 1 << iota
	standing
	revokes
	resets
	hasSeen
)

// By records who asked or answered.
func By(who string) RequestOption { return func(r *remarks) { r.By = who } }

// Because records why. The model is told why a call was denied or resolved.
func Because(why string) RequestOption { return func(r *remarks) { r.Why = why } }

// WithArgs approves a call with other arguments, given as JSON text. The policy judges those too, and the model is told.
func WithArgs(args string) RequestOption {
	return func(r *remarks) { r.args, r.uses = args, r.uses|editsArgs }
}

// ForSession also approves, for the rest of the session, the calls of the same tool that the same control holds.
// For a call that runs a shell command, it approves only that very command.
func ForSession() RequestOption { return func(r *remarks) { r.uses |= standing } }

// Seen says which of the user's messages the approver was shown: those up to this sequence number, which is
// [projector.LastSeq] of the pending call's Unheard. If there is a later one, the approval is an [ErrNewMessage].
func Seen(seq uint64) RequestOption {
	return func(r *remarks) { r.seen, r.uses = seq, r.uses|hasSeen }
}

// Revoking has an amendment also withdraw the approvals of calls that have not started, and those given [ForSession].
func Revoking() RequestOption { return func(r *remarks) { r.uses |= revokes } }

// Resetting has an amendment discard the earlier ones, so that they are not made again when the agent's policy changes.
// Its result stands in for the agent's policy, and gives way to that as soon as a runtime with another drives the session.
func Resetting() RequestOption { return func(r *remarks) { r.uses |= resets } }

func remarksOf(options []RequestOption, takes extra) (r remarks, err error) {
	for _, option := range options {
		option(&r)
	}
	if r.uses&^takes != 0 {
		return r, eventlog.Invalid(errors.New("only an approval takes WithArgs, ForSession or Seen, and only an amendment Revoking or Resetting"))
	}
	if err := checkContent(eventlog.Content{{Text: r.By}, {Text: r.Why}, {Text: r.args + r.args}}); err != nil { // the model is told of an edit
		return r, eventlog.Invalid(fmt.Errorf("the request is %w", err))
	}
	return r, nil
}

func authorOf(options []RequestOption) (eventlog.Author, error) {
	r, err := remarksOf(options, 0)
	return r.Author, err
}
