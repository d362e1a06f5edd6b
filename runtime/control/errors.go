package control

import (
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/internal/driver"
)

// Errors of [Handler.Admit], to test for with [errors.Is].
var (
	// ErrUnauthorized means that the caller is not known.
	ErrUnauthorized = errors.New("unauthorized")
	// ErrForbidden means that the caller may not do that, or has come by a Host or from an Origin that is not known.
	ErrForbidden = errors.New("forbidden")
)

// Error is the answer to a request that has failed.
type Error struct {
	// Status is that of the HTTP response.
	Status int `json:"-"`
	// Code is for programs, and Message for people.
	Code    string `json:"code"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

// Is compares by Code, so it also works on an Error that a client has decoded: not_pending is a
// [runtime.ErrNotPending]. Where several errors share a code, only the first matches: not_found is an
// [eventlog.ErrNotFound], and unavailable is an [eventlog.ErrBusy]. As in the runtime, secrets_unknown is also an
// [eventlog.ErrInvalid].
func (e *Error) Is(target error) bool {
	if e.Code == codeSecrets.name && errors.Is(target, eventlog.ErrInvalid) {
		return true
	}
	i := slices.IndexFunc(codeOf, func(c causeCode) bool { return c.name == e.Code })
	return i >= 0 && errors.Is(codeOf[i].cause, target)
}

type errorDocument struct {
	Error *Error `json:"error"`
}

type code struct {
	name   string
	status int
}

var (
	codeInvalid      = code{"invalid", http.StatusBadRequest}
	codeSecrets      = code{"secrets_unknown", http.StatusBadRequest}
	codeUnauthorized = code{"unauthorized", http.StatusUnauthorized}
	codeForbidden    = code{"forbidden", http.StatusForbidden}
	codeNotFound     = code{"not_found", http.StatusNotFound}
	codeMethod       = code{"method_not_allowed", http.StatusMethodNotAllowed}
	codeChanged      = code{"changed", http.StatusConflict}
	codeTooLarge     = code{"too_large", http.StatusRequestEntityTooLarge}
	codeInternal     = code{"internal", http.StatusInternalServerError}
	codeNoAgent      = code{"no_agent", http.StatusNotImplemented}
	codeUnavailable  = code{"unavailable", http.StatusServiceUnavailable}
)

type causeCode struct {
	cause error
	code
}

var codeOf = []causeCode{
	{ErrUnauthorized, codeUnauthorized},
	{ErrForbidden, codeForbidden},
	{eventlog.ErrNotFound, codeNotFound},
	{eventlog.ErrPruned, codeNotFound},
	{runtime.ErrExists, code{"exists", http.StatusConflict}},
	{runtime.ErrBadCursor, code{"bad_cursor", http.StatusBadRequest}},
	{runtime.ErrSecretsUnknown, codeSecrets},
	{eventlog.ErrInvalid, codeInvalid},
	{runtime.ErrStillRunning, code{"still_running", http.StatusConflict}},
	{runtime.ErrNewMessage, code{"new_message", http.StatusConflict}},
	{runtime.ErrKilled, code{"killed", http.StatusConflict}},
	{runtime.ErrLate, code{"late", http.StatusConflict}},
	{runtime.ErrNotPending, code{"not_pending", http.StatusConflict}},
	{runtime.ErrEnded, code{"ended", http.StatusConflict}},
	{runtime.ErrNotOurs, code{"not_ours", http.StatusConflict}},
	{eventlog.ErrTooNew, code{"too_new", http.StatusConflict}},
	{eventlog.ErrTooLarge, codeTooLarge},
	{eventlog.ErrDamaged, code{"damaged", http.StatusInternalServerError}},
	{eventlog.ErrBusy, codeUnavailable},
	{eventlog.ErrConflict, codeUnavailable},
	{eventlog.ErrClosed, codeUnavailable},
	{runtime.ErrClosed, codeUnavailable},
}

func refusal(c code, format string, args ...any) *Error {
	return &Error{Status: c.status, Code: c.name, Message: fmt.Sprintf(format, args...)}
}

// ErrorOf turns an error of the API, the runtime or the log into the answer that the API would give.
func ErrorOf(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	if tooLong, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return refusal(codeTooLarge, "the body is longer than %d KiB", tooLong.Limit>>10)
	}
	if tombstone, ok := errors.AsType[eventlog.Tombstone](err); ok { // without the path of the log's file
		return refusal(codeNotFound, "%v", tombstone)
	}
	for _, c := range codeOf {
		if errors.Is(err, c.cause) {
			return refusal(c.code, "%v", err)
		}
	}
	if _, ok := errors.AsType[driver.UnresolvedError](err); ok {
		return refusal(codeUnavailable, "the session's agent cannot be had just now")
	}
	return refusal(codeInternal, "the request has failed, and the server's own log says why") // the cause may name hosts and accounts
}

func (h *Handler) fail(x *exchange, err error) {
	e := ErrorOf(err)
	switch {
	case x.Context().Err() != nil:
		e = refusal(codeUnavailable, "the request was cut short, and may have been recorded")
	case e.Status == http.StatusUnauthorized:
		x.w.Header().Set("WWW-Authenticate", `Bearer realm="agentlog"`)
	case e.Status == http.StatusServiceUnavailable:
		x.w.Header().Set("Retry-After", "1")
		h.logUnresolved(x, err)
	case e.Status == http.StatusInternalServerError:
		h.config.Logger.ErrorContext(x.Context(), "agentlog: a request has failed", "route", x.Pattern, "session", x.session(), "error", err)
	}
	_ = reply(x, e.Status, errorDocument{e}) // it is plain data
}

// logUnresolved reports the error of a resolver, which the caller is not shown.
func (h *Handler) logUnresolved(x *exchange, err error) {
	if _, ok := errors.AsType[driver.UnresolvedError](err); ok {
		h.config.Logger.ErrorContext(x.Context(), "agentlog: a session's agent cannot be had", "route", x.Pattern, "error", err)
	}
}
