package record

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"net/http"
	"os"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/traffic/endpoint"
	"github.com/agentlog/agentlog/internal/traffic/journal"
	"github.com/agentlog/agentlog/internal/traffic/relay"
	"github.com/agentlog/agentlog/runtime/policy"
)

// A request may have these headers, which are not sent to the provider.
const (
	// SessionHeader names the conversation that a request belongs to. Without it, requests are joined by their content.
	SessionHeader = endpoint.SessionHeader
	// LabelsHeader gives the request's session labels, as in "tenant=acme,ticket=4711".
	LabelsHeader = endpoint.LabelsHeader
)

// Config says how a [Recorder] records. Every field is optional.
type Config struct {
	// Transport sends the requests. The default is [http.DefaultTransport].
	Transport http.RoundTripper
	// Labels are given to every session.
	Labels map[string]string
	// Policy has the budgets that hold for each conversation; its system.cost limits them all together. A request that
	// is not allowed, or cannot be checked, is answered with an error that the SDKs do not retry. So is any request while
	// the log's kill switch is on, with or without a policy.
	Policy *policy.Policy
	// Secrets are masked in all that is stored, beside the credentials of the requests and of the environment.
	Secrets []string
	// Logger is told of refusals, and of the first request that could not be recorded. The default is [slog.Default].
	Logger *slog.Logger
}

// Recorder is an [http.RoundTripper] that records the model requests which pass through it. It is safe for concurrent use.
type Recorder struct{ relay *relay.Relay }

// New returns a recorder that writes to log. Close the recorder before the log.
func New(log eventlog.Log, config Config) *Recorder {
	logger := cmp.Or(config.Logger, slog.Default())
	folder, _ := os.Getwd() // A session may lack its folder.
	enforced := (*controls.Policy)(config.Policy)
	if enforced != nil {
		if ignored := journal.Unenforced(enforced); len(ignored) > 0 {
			logger.Warn("agentlog: a recorder enforces only budgets and the kill switch", "ignored", strings.Join(ignored, ", "))
		}
	}
	return &Recorder{relay.New(log, relay.Config{
		Journal: journal.Config{Policy: enforced, Labels: maps.Clone(config.Labels), Secrets: config.Secrets, Folder: folder},
		Next:    config.Transport,
		Warn:    func(message string) { logger.Warn("agentlog: " + message) },
	})}
}

// RoundTrip sends a request, and returns the response as it comes. The bytes that complete a reply can be read only once
// the reply is durable. Any request that does not ask a model for a reply passes unrecorded.
func (r *Recorder) RoundTrip(request *http.Request) (*http.Response, error) {
	return r.relay.RoundTrip(request)
}

// Sessions lists the ids of the sessions recorded so far, the oldest first.
func (r *Recorder) Sessions() []string { return r.relay.Sessions() }

// Close cancels the model requests that are under way, and ends the sessions. Its error says if any request since [New]
// could not be recorded. Later model requests fail.
func (r *Recorder) Close() error { return r.relay.Close(context.Background()) }
