package runtime

import (
	"errors"
	"fmt"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime/internal/effect"
	"github.com/agentlog/agentlog/runtime/internal/operator"
)

// RequestOption adds something to an [Operator]'s request.
type RequestOption func(*requestOptions)

type requestOptions struct {
	operator.Message // It has the Author. Only a [SendOption] sets its other fields.

	args string
	seen uint64
	uses optionSet
}

// optionSet is a set of the options that only some requests take.
type optionSet int

const (
	editsArgs optionSet = 1 << iota
	standing
	revokes
	resets
	hasSeen
)

// AnyOption is both a [RequestOption] and a [SendOption].
type AnyOption = func(*requestOptions)

// By records who asked, answered, labelled, forked or sent a message. The model is not told.
func By(who string) AnyOption { return func(r *requestOptions) { r.By = who } }

// Because records why. The model is told why a call was denied or resolved.
func Because(why string) RequestOption { return func(r *requestOptions) { r.Why = why } }

// WithArgs approves a call with other arguments, given as JSON text. The policy judges those too, and the model is told.
func WithArgs(args string) RequestOption {
	return func(r *requestOptions) { r.args, r.uses = args, r.uses|editsArgs }
}

// ForSession also approves, for the rest of the session, the calls of the same tool that the same control holds.
// For a call that runs a shell command, it approves only that very command.
func ForSession() RequestOption { return func(r *requestOptions) { r.uses |= standing } }

// Seen says which of the user's messages the approver was shown: those up to this sequence number, which is
// [projector.LastSeq] of the pending call's Unheard. If there is a later one, the approval is an [ErrNewMessage].
func Seen(seq uint64) RequestOption {
	return func(r *requestOptions) { r.seen, r.uses = seq, r.uses|hasSeen }
}

// Revoking has an amendment also withdraw the approvals of calls that have not started, and those given [ForSession].
func Revoking() RequestOption { return func(r *requestOptions) { r.uses |= revokes } }

// Resetting has an amendment discard the earlier ones, so that they are not applied again when the agent's policy
// changes. The amended policy is then treated as the agent's own: it is replaced as soon as a runtime with another
// policy drives the session.
func Resetting() RequestOption { return func(r *requestOptions) { r.uses |= resets } }

// requestOptionsOf applies the options, and refuses any that the request does not take.
func requestOptionsOf(options []RequestOption, takes optionSet) (r requestOptions, err error) {
	for _, option := range options {
		option(&r)
	}
	if r.uses&^takes != 0 {
		return r, eventlog.Invalid(errors.New("only an approval takes WithArgs, ForSession or Seen, and only an amendment Revoking or Resetting"))
	}
	// Edited arguments are recorded twice, since the model is also told of them.
	if err := effect.CheckContent(eventlog.Content{{Text: r.By}, {Text: r.Why}, {Text: r.args + r.args}}); err != nil {
		return r, eventlog.Invalid(fmt.Errorf("the request is %w", err))
	}
	return r, nil
}

func authorOf(options []RequestOption) (eventlog.Author, error) {
	r, err := requestOptionsOf(options, 0)
	return r.Author, err
}
