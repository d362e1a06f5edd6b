package journal

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/traffic"
)

// IsRecording reports whether a session is recorded traffic.
func IsRecording(start *eventlog.Started) bool { return start.Origin != nil && start.Origin.Recorded }

// ProgramRun returns a name that is equal for requests which are known to be from one run of a program. That is the
// recorder's run, or for a standing listener the conversation with its children.
func ProgramRun(session string, request traffic.Request) string {
	run := request.Labels[RunLabel]
	if !strings.HasPrefix(run, standingPrefix) {
		return run
	}
	root, _, _ := strings.Cut(session, childMark)
	return run + " " + root
}

// unanswered is the reason why a request has no response, if the recorder never learned what became of it.
const unanswered = "no response was recorded"

// Exchanges rebuilds the exchanges of a recorded session, in order. It returns none for any other session. The bodies
// are equal as JSON to those that were recorded, apart from what was masked. The labels are the session's at the time.
func Exchanges(events iter.Seq2[eventlog.Event, error]) (all []traffic.Exchange, _ error) {
	var (
		bodies  bodyReader
		request traffic.Request
		side    bool
	)
	for e, err := range events {
		if err == nil {
			err = bodies.read(e)
		}
		if err != nil {
			return nil, err
		}
		switch b := e.Body.(type) {
		case *eventlog.Started:
			if !IsRecording(b) {
				return nil, nil
			}
			request = traffic.Request{Session: b.Origin.Conversation, Subagent: b.Origin.Subagent, Labels: b.Labels, Provider: b.Provider}
			side = b.Origin.Side
		case *eventlog.AgentChanged:
			request.Provider = b.Provider
		case *eventlog.Labelled:
			request.Labels = fold.WithLabels(request.Labels, b.Labels)
		case *eventlog.ModelAsked:
			if b.Sent != nil {
				request.API, request.Body, request.At = bodies.api, bodies.request.json(), e.At
				all = append(all, traffic.Exchange{Request: request, Response: traffic.Response{Broken: unanswered}, Side: side})
			}
		}
		if got := receivedIn(e.Body); got != nil && len(all) > 0 {
			response := traffic.Response{Status: got.Status, Broken: got.Broken, At: e.At}
			if got.Text != "" {
				response.Body = []byte(got.Text)
			} else if _, replied := e.Body.(*eventlog.ModelReplied); replied || got.Body != nil {
				response.Body = bodies.reply.json()
			}
			all[len(all)-1].Response = response
		}
	}
	return all, nil
}

func receivedIn(body eventlog.Body) *eventlog.Received {
	switch b := body.(type) {
	case *eventlog.ModelReplied:
		return b.Received
	case *eventlog.ModelFailed:
		return b.Received
	}
	return nil
}

// bodyReader follows a session's latest request and reply through its events.
type bodyReader struct {
	api            traffic.API
	request, reply document
	decoder
}

func (r *bodyReader) read(e eventlog.Event) (err error) {
	switch b := e.Body.(type) {
	case *eventlog.Started:
		r.texts = append(r.texts, textsIn(&b.Setup)...)
	case *eventlog.AgentChanged:
		r.texts = append(r.texts, textsIn(&b.Setup)...)
	}
	var body *document
	if asked, ok := e.Body.(*eventlog.ModelAsked); ok && asked.Sent != nil {
		r.api, body = cmp.Or(traffic.API(asked.Sent.API), r.api), &r.request
		r.request, err = r.apply(r.request, asked.Sent.Body)
	} else if got := receivedIn(e.Body); got != nil {
		body = &r.reply
		r.reply, err = r.apply(r.reply, got.Body)
	}
	if err == nil && body != nil && body.size() > maxBody {
		err = errors.New("its body is larger than any that is recorded")
	}
	if err != nil {
		return fmt.Errorf("the recording is %w: event %d: %w", eventlog.ErrDamaged, e.Seq, err)
	}
	return nil
}
