package modelclient

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/wire"
	"github.com/agentlog/agentlog/runtime"
)

// unsent returns the error of a request that was never sent.
func unsent(fault eventlog.Fault, err error) error {
	return &runtime.ModelError{Fault: fault, Err: err}
}

// refusalIn returns the model error in err if the request failed before the model began to answer, and otherwise nil.
// Only such a request may be adjusted and sent again, because it has cost nothing.
func refusalIn(err error) *runtime.ModelError {
	if failed, ok := errors.AsType[*runtime.ModelError](err); ok && !failed.Begun {
		return failed
	}
	return nil
}

// providerError classifies an error that the provider reported, and masks the secrets in it.
func (a *attempt) providerError(reported *wire.APIError, secrets []string) *runtime.ModelError {
	failed := &runtime.ModelError{CallTokens: a.assembler.CallTokens(), Err: reported}
	if a.response != nil {
		reported.Status, reported.Header = a.response.StatusCode, a.response.Header
		// A provider that turns a request away because of its load has done no work, even if it had opened the stream.
		failed.Begun = a.emitted || failed.CallTokens > 0 || !reported.IsOverload()
	}
	failed.Fault = reported.Fault()
	// Short secrets are not masked, because the placeholder keys of local servers are ordinary words.
	reported.Mask(slices.DeleteFunc(slices.Clone(secrets), isShort))
	failed.RetryAfter = reported.RetryAfter()
	if failed.Fault == eventlog.FaultTooLong {
		failed.Window = reported.Window()
	}
	return failed
}

// transportError classifies any error that the provider did not report itself.
func (a *attempt) transportError(err error) *runtime.ModelError {
	begun := a.response != nil
	return &runtime.ModelError{
		Fault: faultOf(err, begun), Unreachable: unreachable(err), Begun: begun, CallTokens: a.assembler.CallTokens(),
		Err: wire.WithRequestID(err, a.header()),
	}
}

func faultOf(err error, begun bool) eventlog.Fault {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, unanswered := errors.AsType[sendError](err)
	switch {
	case untrusted, errors.Is(err, http.ErrSchemeMismatch), errors.Is(err, wire.ErrTooLarge), errors.Is(err, errWebPage):
		return eventlog.FaultRequest
	case begun, unanswered, errors.Is(err, errSilent), errors.Is(err, context.DeadlineExceeded):
		return eventlog.FaultTransient
	}
	return eventlog.FaultRequest // the transport would not send the request, as when an SDK rejects its options
}

// sendError marks an error that happened while a request was being sent, rather than while it was being prepared.
type sendError struct{ error }

func (e sendError) Unwrap() error { return e.error }

// unreachable reports whether no connection could be made, as when it is refused or the host has no address.
func unreachable(err error) bool {
	failed, ok := errors.AsType[*net.OpError](err)
	return ok && (failed.Op == "dial" || failed.Op == "proxyconnect")
}
