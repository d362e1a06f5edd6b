// Package asking lends the way in which package drift asks a model to package explain: within the caps, with retries,
// and with each answer kept. Package drift sets [New] when it is initialized, and nothing else may.
package asking

import (
	"context"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
)

// New returns an asker for the Model of a drift.Options. It refuses the options that drift.Run does.
var New func(options any) (Asker, error)

// Asker asks one model.
type Asker interface {
	// Ask returns an [Unanswered] if the question failed or was not asked. Any other error means that ctx has ended, or
	// that the answer could not be kept.
	Ask(ctx context.Context, q Question) (runtime.Reply, error)
	// Spent returns a drift.Spent.
	Spent() any
}

// Question is a request, whose reasoning is not sent.
type Question struct {
	Request projector.Request
	// Sample tells apart the askings of one request, each of which has an answer of its own.
	Sample int
	// Usage is what the call is expected to take.
	Usage  eventlog.Usage
	Prices *controls.Policy
}

// Unanswered is why a question has no answer. Final is set if no later question will be sent to the model.
type Unanswered struct {
	Why   string
	Final bool
}

func (u Unanswered) Error() string { return u.Why }
