package endpoint

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"

	"github.com/agentlog/agentlog/internal/traffic"
	"github.com/agentlog/agentlog/internal/wire"
)

// Failure is an error with which agentlog itself answers a request.
type Failure struct {
	// Status is that of HTTP. Clients retry one of 500 or more. Give 400 for a request that must not be sent again: on
	// the Messages API that is sent as 403, because Claude Code retries a 400, while Codex gives up only on that.
	Status int
	// Code is a word by which a program can tell the error from the provider's.
	Code    string
	Message string
}

type errorBody struct {
	Type  string `json:"type,omitzero"`
	Error struct {
		Type    string `json:"type"`
		Code    string `json:"code"`
		Message string `json:"message"`
	} `json:"error"`
}

// Response returns the failure in the shape of the API that the request is for.
func (f Failure) Response(r *http.Request) *http.Response {
	var body errorBody
	if api := apiAt(r.URL.Path); api != traffic.Responses && api != traffic.Chat {
		body.Type = "error"
	}
	body.Error.Type, body.Error.Code, body.Error.Message = "api_error", f.Code, "agentlog: "+f.Message
	header := http.Header{"Content-Type": {"application/json"}}
	if f.Status < http.StatusInternalServerError {
		body.Error.Type = "invalid_request_error"
		header.Set("X-Should-Retry", "false")
	}
	if f.Status == http.StatusBadRequest && APIOf(r) == traffic.Messages {
		f.Status, body.Error.Type = http.StatusForbidden, "permission_error"
	}
	data, _ := wire.Encode(body) // Strings can always be encoded.
	header.Set("Content-Length", strconv.Itoa(len(data)))
	return &http.Response{
		Status: fmt.Sprint(f.Status, " ", http.StatusText(f.Status)), StatusCode: f.Status, Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: header, Body: io.NopCloser(bytes.NewReader(data)), ContentLength: int64(len(data)), Request: r,
	}
}

// ServeHTTP answers a request with the failure.
func (f Failure) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	response := f.Response(r)
	defer response.Body.Close()
	maps.Copy(w.Header(), response.Header)
	w.WriteHeader(response.StatusCode)
	_, _ = io.Copy(w, response.Body) // An error means only that the client has left.
}

// NoWebSocket answers a request for a WebSocket. Its status is the one at which Codex falls back to HTTP.
var NoWebSocket = Failure{http.StatusUpgradeRequired, "agentlog_no_websocket", "model traffic over a WebSocket cannot be recorded; use HTTP"}

func wantsWebSocket(r *http.Request) bool {
	return strings.Contains(strings.ToLower(r.Header.Get("Upgrade")), "websocket")
}

// WantsModelWebSocket reports whether a request would open a WebSocket to a model.
func WantsModelWebSocket(r *http.Request) bool {
	return wantsWebSocket(r) && (apiAt(r.URL.Path) != "" || strings.HasSuffix(r.URL.Path, "/realtime"))
}
