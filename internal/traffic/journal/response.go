package journal

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/chatmsg"
	"github.com/agentlog/agentlog/internal/clients"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/jsonscan"
	"github.com/agentlog/agentlog/internal/loose"
	"github.com/agentlog/agentlog/internal/observed"
	"github.com/agentlog/agentlog/internal/tokencount"
	"github.com/agentlog/agentlog/internal/traffic"
	"github.com/agentlog/agentlog/internal/wire"
)

// response is a response that has been read and masked.
type response struct {
	at       eventlog.Time
	received eventlog.Received // without its Body
	body     document          // nil unless the response is a reply, or a part of one

	id      string
	reply   eventlog.ModelReplied
	entries history               // the reply, and its results
	failure *eventlog.ModelFailed // set unless the program got a whole reply
}

// readResponse always returns a response to record. With an error, that is a failure which holds the body as text.
func (r *request) readResponse(from traffic.Response) (*response, error) {
	got := &response{at: from.At, received: eventlog.Received{Status: from.Status, Broken: r.mask(from.Broken)}}
	succeeded := from.Status >= http.StatusOK && from.Status < http.StatusMultipleChoices
	var err error
	if succeeded {
		if err = got.readReply(r, from.Body); err == nil && from.Broken == "" {
			return got, nil
		}
	}
	failed := &eventlog.ModelFailed{Usage: got.reply.Usage, Begun: succeeded, Streamed: tokencount.Content(got.reply.Content)}
	got.failure = failed
	text := r.mask(string(from.Body[:min(len(from.Body), maxBody)]))
	if err != nil || !succeeded {
		got.body, got.received.Text = nil, text
	}
	switch {
	case from.Broken != "" && (succeeded || from.Status == 0):
		failed.Error, failed.Fault = got.received.Broken, eventlog.FaultTransient
	case !succeeded || errors.Is(err, errReported):
		reported := wire.ParseError([]byte(text))
		reported.Status = from.Status
		failed.Error, failed.Fault = reported.Error(), reported.Fault()
	default:
		failed.Error = "the reply cannot be read: " + r.mask(err.Error())
		return got, errors.New(failed.Error)
	}
	return got, nil
}

var errReported = errors.New("the server reports an error")

func (got *response) readReply(r *request, body []byte) error {
	root, err := scanObject(body)
	if err != nil {
		return err
	}
	if reported := root.Member("error"); reported.Kind() == '{' || reported.Text() != "" {
		return errReported
	}
	got.id = root.Member("id").Text()
	about := chatmsg.Message{Model: loose.Scalar(r.mask(root.Member("model").Text()))}
	if usage := root.Member("usage"); usage.Kind() == '{' {
		_ = usage.Decode(&about.Usage) // Usage in another form is unknown usage.
	}
	got.reply = about.Reply()
	messages, stop, err := r.messagesOf(root)
	if err != nil {
		return err
	}
	if got.reply.Finish = chatmsg.FinishOf(loose.Scalar(stop)); stop == "pause_turn" {
		got.reply.Finish = eventlog.FinishPaused
	}
	if err := got.takeMessages(r, messages); err != nil {
		return err
	}
	got.body, err = r.readBody(root, func(with reader, _ string, v jsonscan.Value) (*item, error) { return with.cached(v, asData) })
	return err
}

// messagesOf returns the messages of a reply, and the provider's word for why it ended.
func (r *request) messagesOf(root jsonscan.Value) (messages []*item, stop string, _ error) {
	name := map[traffic.API]string{traffic.Messages: "content", traffic.Chat: "choices", traffic.Responses: "output"}[r.api]
	list := root.Member(name)
	if list.Kind() != '[' {
		return nil, "", fmt.Errorf("it has no list named %q", name)
	}
	values, as := slices.Collect(list.Elements()), asMessage
	switch r.api {
	case traffic.Messages:
		message, err := jsonscan.Parse(slices.Concat([]byte(`{"role":"assistant","content":`), list.Raw(), []byte("}")))
		if err != nil {
			return nil, "", err
		}
		values, stop = []jsonscan.Value{message}, root.Member("stop_reason").Text()
	case traffic.Chat:
		if len(values) > 0 { // A program that asks for several choices goes on with one, which an edit then records.
			values, stop = []jsonscan.Value{values[0].Member("message")}, values[0].Member("finish_reason").Text()
		}
	case traffic.Responses:
		as, stop = asItem, root.Member("incomplete_details").Member("reason").Text()
	}
	for i, v := range values {
		it, err := r.read(v, as)
		if err != nil {
			return nil, "", fmt.Errorf("at /%s/%d: %w", name, i, err)
		}
		if id := v.Member("id").Text(); id != "" && as == asItem {
			r.cache.put(referenceKey(id), it)
		}
		messages = append(messages, it)
	}
	return messages, stop, nil
}

// takeMessages makes one reply of the messages, whatever their roles.
func (got *response) takeMessages(r *request, messages []*item) error {
	whole := &item{role: eventlog.RoleAssistant}
	for _, it := range messages {
		whole.blocks, whole.results = slices.Concat(whole.blocks, it.added, it.blocks), append(whole.results, it.results...)
		whole.hidesCalls = whole.hidesCalls || it.hidesCalls
	}
	got.entries, got.reply.Content = history{}.with([]*item{whole}).through(0), contentOf(whole.blocks)
	calls := got.entries[0].calls()
	if len(calls) > fold.MaxCalls {
		return fmt.Errorf("it makes %d calls; the limit is %d", len(calls), fold.MaxCalls)
	}
	mayCallInText := len(calls) == 0 && !clients.Of(r.client).NoCallsInText
	got.reply.HiddenCalls = whole.hidesCalls || slices.ContainsFunc(calls, observed.HidesCalls) ||
		mayCallInText && observed.HasCallInText(got.reply.Content.Text())
	return nil
}

// priceFunc returns the cost of one request's usage, or false if the model has no price.
type priceFunc func(model string, usage eventlog.Usage) (eventlog.Money, bool)

// price sets the reply's model and cost. As in the runtime, the model is the one that was asked for, unless only the name
// that the server gave has a price, or that name marks a dearer mode.
func (got *response) price(asked string, priceOf priceFunc) {
	reply := &got.reply
	_, askedHasPrice := priceOf(asked, eventlog.Usage{})
	_, servedHasPrice := priceOf(reply.Model, eventlog.Usage{})
	if (askedHasPrice || !servedHasPrice) && reply.Model != asked+chatmsg.FastSuffix {
		reply.Model = cmp.Or(asked, reply.Model)
	}
	if reply.Cost == nil && reply.Usage != nil { // A gateway may have given the cost itself.
		reply.Cost = new(eventlog.Money)
		for used := range reply.Uses {
			cost, priced := priceOf(used.Model, used.Usage)
			if !priced {
				reply.Cost = nil
				break
			}
			*reply.Cost += cost
		}
	}
	if got.failure != nil {
		got.failure.Model, got.failure.Cost = reply.Model, reply.Cost
	}
}
