//go:build unix

package main_test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
)

// receipts are what a session's readers were shown, and what its customer was told is durable.
type receipts struct {
	session      string
	shown        []eventlog.Head
	acknowledged []string // as inputOf words them
	audited      uint64   // the session's length after the last kill
}

// customer is a client that runs one session after another over the HTTP API. It repeats to the next server any request
// that was not acknowledged as durable.
type customer struct {
	*receipts
	messages int    // that were acknowledged
	handled  uint64 // the last event that needs nothing more
}

// clientRun is a customer's time with one server. With the last server, it starts no session and settles no doubt.
type clientRun struct {
	*crashes
	url, token string
	closing    bool
}

// errGone is the only failure that a kill can explain.
var errGone = errors.New("the server is gone")

var errDone = errors.New("the session needs nothing more")

func (c *customer) clientRun(ctx context.Context, v clientRun) {
	err := errDone
	for errors.Is(err, errDone) && (c.receipts != nil || !v.closing) {
		if c.receipts == nil {
			c.receipts = v.newSession()
		}
		if err = c.follow(ctx, v); errors.Is(err, errDone) {
			*c = customer{}
		}
	}
	if !errors.Is(err, errDone) && (v.closing || !errors.Is(err, errGone)) {
		v.Errorf("session %s: %v", c.session, err)
	}
}

func (c *crashes) newSession() *receipts {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sessions = append(c.sessions, &receipts{session: fmt.Sprint("order-", len(c.sessions))})
	return c.sessions[len(c.sessions)-1]
}

func (c *customer) follow(ctx context.Context, v clientRun) error {
	if c.messages == 0 {
		if err := c.speak(ctx, v); err != nil {
			return err
		}
	}
	stream, err := v.request(ctx, http.MethodGet, fmt.Sprintf("/%s/events?after=%d", c.session, c.handled), "")
	if err != nil {
		return err
	}
	defer stream.Close()
	for lines := bufio.NewReader(stream); ; {
		text, err := lines.ReadBytes('\n')
		if err != nil {
			return errors.Join(errGone, err)
		}
		var line eventlog.Line
		if data, ok := bytes.CutPrefix(text, []byte("data: ")); !ok || line.UnmarshalJSON(data) != nil { // a delta, or no data
			continue
		}
		c.shown = append(c.shown, line.Record.Head)
		v.shown.Add(1)
		if err := c.answer(ctx, v, must(line.Record.Decode()).Body); err != nil {
			return err
		}
		c.handled = line.Record.Seq
	}
}

func (c *customer) answer(ctx context.Context, v clientRun, event eventlog.Body) error {
	switch e := event.(type) {
	case *eventlog.Ruled:
		if e.Verdict == eventlog.VerdictAsk {
			return c.post(ctx, v, "/"+c.session+"/calls/"+e.Call+"/approve", "", &eventlog.ApprovalGiven{Call: e.Call})
		}
	case *eventlog.CallDoubted:
		if v.closing {
			return errDone
		}
		// The ledger cannot say "not done", since the command may be running still.
		return c.post(ctx, v, "/"+c.session+"/calls/"+e.Call+"/resolve", `{"as":"unknown"}`, &eventlog.DoubtResolved{Call: e.Call})
	case *eventlog.Ended:
		if c.messages == messagesEach {
			return errDone
		}
		return c.speak(ctx, v)
	}
	return nil
}

func (c *customer) speak(ctx context.Context, v clientRun) error {
	text := fmt.Sprintf("Refund %s, part %d", c.session, c.messages+1)
	path, body := "/"+c.session+"/messages", fmt.Sprintf(`{"text":%q}`, text)
	if c.messages == 0 {
		path, body = "", fmt.Sprintf(`{"text":%q,"id":%q}`, text, c.session)
	}
	err := c.post(ctx, v, path, body, &eventlog.UserSpoke{Content: eventlog.Text(text)})
	if err == nil {
		c.messages++
	}
	return err
}

func (c *customer) post(ctx context.Context, v clientRun, path, body string, input eventlog.Body) error {
	answer, err := v.request(ctx, http.MethodPost, path, body)
	if err != nil {
		return err
	}
	defer answer.Close()
	c.acknowledged = append(c.acknowledged, inputOf(input))
	_, _ = io.Copy(io.Discard, answer) // only so that the connection is used again
	return nil
}

// inputOf describes an event that a customer requests. It is empty for any other event.
func inputOf(event eventlog.Body) string {
	switch e := event.(type) {
	case *eventlog.UserSpoke:
		return "the message " + e.Content.Text()
	case *eventlog.ApprovalGiven:
		return "the approval of " + e.Call
	case *eventlog.DoubtResolved:
		return "the resolution of " + e.Call
	}
	return ""
}

var crashClient = http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: crashCustomers}}

func (v clientRun) request(ctx context.Context, method, path, body string) (io.ReadCloser, error) {
	r := must(http.NewRequestWithContext(ctx, method, v.url+"/api/sessions"+path, strings.NewReader(body)))
	r.Header.Set("Authorization", "Bearer "+v.token)
	r.Header.Set("Idempotency-Key", body)
	response, err := crashClient.Do(r)
	if err != nil {
		return nil, errors.Join(errGone, err)
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		defer response.Body.Close()
		complaint, _ := io.ReadAll(response.Body) // the status says enough without it
		return nil, fmt.Errorf("%s %s: %s: %s", method, path, response.Status, complaint)
	}
	return response.Body, nil
}
