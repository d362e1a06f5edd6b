// Package journal keeps a program's model traffic in a log, as observed sessions.
package journal

import (
	"context"
	"errors"
	"iter"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/traffic"
)

// Config says how a journal records.
type Config struct {
	// Policy has the budgets that hold for each session. With one, the log's kill switch holds too.
	Policy *controls.Policy
	// Labels are given to every session. A request's own labels take precedence.
	Labels map[string]string
	// Secrets are masked in all that is stored.
	Secrets []string
	// Folder is the program's working folder, if that is known.
	Folder string
}

// Journal records exchanges. It is safe for concurrent use.
type Journal struct{}

// Refusal is the error for a request that a budget or the kill switch does not allow.
type Refusal struct {
	Session, Control, Message string
	Reason                    eventlog.StopReason
}

func (r *Refusal) Error() string { return r.Message }

// Pending is a request that has no response yet.
type Pending struct{}

var errNotYet = errors.New("the journal is not written yet")

// New returns a journal that writes to log.
func New(eventlog.Log, Config) *Journal { return &Journal{} }

// AddSecrets has more values masked from now on.
func (*Journal) AddSecrets(...string) {}

// Begin joins a request to a session. The error is a [*Refusal] if the request must not be sent.
func (*Journal) Begin(context.Context, traffic.Request) (*Pending, error) { return nil, errNotYet }

// Finish records the response, and returns once that is durable.
func (*Pending) Finish(context.Context, traffic.Response) error { return errNotYet }

// Close ends the sessions that are still open.
func (*Journal) Close(context.Context) error { return nil }

// Sessions lists the sessions that the journal has written to, the oldest first.
func (*Journal) Sessions() []string { return nil }

// IsRecording reports whether a session is recorded traffic.
func IsRecording(*eventlog.Started) bool { return false }

// Exchanges rebuilds the exchanges of a recorded session, in order.
func Exchanges(iter.Seq2[eventlog.Event, error]) ([]traffic.Exchange, error) { return nil, errNotYet }

// Mask masks the body of a live request as a journal with these secrets would have stored it.
func Mask(body jsontext.Value, _ []string) jsontext.Value { return body }

// Unenforced names the controls of a policy that a recorder cannot enforce.
func Unenforced(*controls.Policy) []string { return nil }
