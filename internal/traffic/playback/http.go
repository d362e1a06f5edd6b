package playback

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/agentlog/agentlog/internal/tokencount"
	"github.com/agentlog/agentlog/internal/traffic"
	"github.com/agentlog/agentlog/internal/traffic/endpoint"
	"github.com/agentlog/agentlog/internal/traffic/relay"
	"github.com/agentlog/agentlog/internal/traffic/stream"
	"github.com/agentlog/agentlog/internal/wire"
)

// RoundTrip answers any request, whatever its host, and sends nothing anywhere.
func (p *Player) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Body != nil {
		defer r.Body.Close()
	}
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	if endpoint.APIOf(r) == "" {
		return p.otherRoute(r), nil
	}
	asked, err := endpoint.Read(r)
	switch {
	case errors.Is(err, endpoint.ErrNotForModel):
		return p.otherRoute(r), nil
	case err != nil && r.Context().Err() != nil: // The program withdrew the request before it had sent all of it.
		return nil, r.Context().Err()
	case err != nil:
		return p.fail(r, err), nil
	}
	recorded, miss := p.Answer(asked, relay.SecretsOf(r)...)
	if miss != nil {
		return missed(r, miss), nil
	}
	response, err := responseOf(r, asked, recorded)
	if err != nil {
		return p.fail(r, fmt.Errorf("its recorded reply cannot be streamed: %w", err)), nil
	}
	return response, nil
}

// fail counts a request as missed because of an error.
func (p *Player) fail(r *http.Request, err error) *http.Response {
	p.mu.Lock()
	defer p.mu.Unlock()
	return missed(r, p.report.add(Miss{Reason: err.Error()}))
}

// missed is the answer to a request with no recording. It quotes nothing of the request, since clients decide what to do
// about an error by the words in it.
func missed(r *http.Request, miss *Miss) *http.Response {
	message := fmt.Sprintf("request %d has no recording; playback shows the nearest one when the program ends", miss.Request)
	return endpoint.Failure{Status: http.StatusBadRequest, Code: "agentlog_no_recording", Message: message}.Response(r)
}

// responseOf gives a recorded response the form that a request asks for.
func responseOf(r *http.Request, asked traffic.Request, recorded traffic.Response) (*http.Response, error) {
	var response *http.Response
	switch {
	case recorded.Status == 0:
		const message = "when this request was recorded, it got no answer"
		response = endpoint.Failure{Status: http.StatusBadGateway, Code: "agentlog_unreachable", Message: message}.Response(r)
	case recorded.Status/100 != 2:
		response = newResponse(r, recorded.Status, recorded.Body)
	default:
		return replyOf(r, asked, recorded)
	}
	// A client that retries should do so at once. The official SDKs take zero to mean that no time was given.
	response.Header.Set("Retry-After-Ms", "1")
	response.Header.Set("Retry-After", "0")
	return response, nil
}

// replyOf returns a reply, which breaks off before its end if the recorded one did.
func replyOf(r *http.Request, asked traffic.Request, recorded traffic.Response) (_ *http.Response, err error) {
	body, streamed := recorded.Body, stream.Wanted(asked)
	if streamed && len(body) > 0 {
		if body, err = stream.Events(asked, body); err != nil {
			return nil, err
		}
	}
	response := newResponse(r, recorded.Status, body)
	if streamed {
		response.Header.Set("Content-Type", "text/event-stream")
	}
	if recorded.Broken != "" {
		kept := 0
		if last := bytes.LastIndex(bytes.TrimSpace(body), []byte("\n\n")); streamed && last >= 0 {
			kept = last + len("\n\n")
		}
		response.Body, response.ContentLength = io.NopCloser(io.MultiReader(bytes.NewReader(body[:kept]), brokenReader{})), -1
		response.Header.Del("Content-Length")
	}
	return response, nil
}

type brokenReader struct{}

func (brokenReader) Read([]byte) (int, error) { return 0, io.ErrUnexpectedEOF }

func newResponse(r *http.Request, status int, body []byte) *http.Response {
	header := http.Header{"Content-Type": {"application/json"}, "Content-Length": {strconv.Itoa(len(body))}}
	if !wire.IsJSON(string(body)) {
		header.Set("Content-Type", "text/plain; charset=utf-8")
	}
	return &http.Response{
		Status: fmt.Sprint(status, " ", http.StatusText(status)), StatusCode: status, Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: header, Body: io.NopCloser(bytes.NewReader(body)), ContentLength: int64(len(body)), Request: r,
	}
}

// otherRoute answers a request that the recorder would have passed on without recording it.
func (p *Player) otherRoute(r *http.Request) *http.Response {
	route := strings.TrimRight(r.URL.Path, "/")
	switch {
	case endpoint.WantsModelWebSocket(r):
		return endpoint.NoWebSocket.Response(r)
	case r.Method == http.MethodHead: // A client is checking the connection.
		return newResponse(r, http.StatusOK, nil)
	case strings.HasSuffix(route, "/messages/count_tokens") || strings.HasSuffix(route, "/responses/input_tokens"):
		body, _ := endpoint.ReadBody(r) // A part of it still gives an estimate.
		return newResponse(r, http.StatusOK, fmt.Appendf(nil, `{"input_tokens":%d}`, tokencount.Text(string(body))))
	case r.Method == http.MethodGet && path.Base(route) == "models":
		return jsonResponse(r, modelList{Object: "list", Data: p.models()})
	case r.Method == http.MethodGet:
		for _, m := range p.models() {
			if strings.HasSuffix(route, "/models/"+m.ID) {
				return jsonResponse(r, m)
			}
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	name := fmt.Sprintf("%.20s %.200s", r.Method, cmp.Or(route, "/"))
	if len(p.report.Refused) < maxListed && !slices.Contains(p.report.Refused, name) {
		p.report.Refused = append(p.report.Refused, name)
	}
	return endpoint.Failure{Status: http.StatusNotFound, Code: "agentlog_not_recorded", Message: "playback has no answer for " + name}.Response(r)
}

// modelList and model have the fields that the SDKs of both providers look for.
type modelList struct {
	Object  string  `json:"object"`
	Data    []model `json:"data"`
	HasMore bool    `json:"has_more"`
}

type model struct {
	ID          string `json:"id"`
	Object      string `json:"object"`
	Type        string `json:"type"`
	DisplayName string `json:"display_name"`
}

func jsonResponse[T any](r *http.Request, value T) *http.Response {
	body, _ := wire.Encode(value) // It is plain data.
	return newResponse(r, http.StatusOK, body)
}

// models lists the models that the recordings ask for.
func (p *Player) models() (models []model) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.sessions {
		for _, e := range s.exchanges {
			if m := (model{e.request.model, "model", "model", e.request.model}); m.ID != "" && !slices.Contains(models, m) {
				models = append(models, m)
			}
		}
	}
	return models
}

// ServeHTTP is [Player.RoundTrip] for a listener.
func (p *Player) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	response, err := p.RoundTrip(r)
	if err != nil { // The client has left.
		return
	}
	defer response.Body.Close()
	maps.Copy(w.Header(), response.Header)
	w.WriteHeader(response.StatusCode)
	if _, err := io.Copy(w, response.Body); err != nil {
		_ = http.NewResponseController(w).Flush() // The connection is cut next in any case.
		panic(http.ErrAbortHandler)
	}
}
