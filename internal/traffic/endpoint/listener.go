package endpoint

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"
)

// Listener serves programs on this machine. It refuses web pages, WebSockets, and requests that treat it as a proxy for
// other servers.
type Listener struct {
	// URL is the listener's address, with no path.
	URL string

	socket net.Listener
	server http.Server
}

// Listen binds an address such as 127.0.0.1:0, which must be on loopback. A bare port stands for that port of 127.0.0.1.
func Listen(ctx context.Context, address string) (*Listener, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host, port = "", address
	}
	if host == "" || host == "localhost" {
		host = "127.0.0.1"
	}
	if !isLoopback(host) {
		return nil, fmt.Errorf("%.80q is not on loopback; use an address such as 127.0.0.1:8484", address)
	}
	socket, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, err
	}
	return &Listener{URL: "http://" + socket.Addr().String(), socket: socket}, nil
}

// Serve starts to pass requests to a handler, and returns at once.
func (l *Listener) Serve(handler http.Handler) {
	l.server.ReadHeaderTimeout = time.Minute
	l.server.ErrorLog = log.New(io.Discard, "", 0) // The terminal belongs to the program.
	l.server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if failure := check(r); failure != nil {
			failure.ServeHTTP(w, r)
			return
		}
		handler.ServeHTTP(w, r)
	})
	go func() { _ = l.server.Serve(l.socket) }() // It returns only when the listener is closed.
}

// Close stops listening, and cuts the connections that are open.
func (l *Listener) Close() {
	_ = l.server.Close()
	_ = l.socket.Close() // The server has closed it already, unless Serve was never called.
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return err == nil && address.IsLoopback()
}

// check returns the answer to a request that must not be served, or nil.
func check(r *http.Request) *Failure {
	host := (&url.URL{Host: r.Host}).Hostname()
	segments := strings.FieldsFunc(r.URL.Path, func(c rune) bool { return c == '/' || c == '\\' || c == ';' })
	switch {
	case r.Method == http.MethodConnect || r.URL.Host != "":
		return &Failure{http.StatusBadRequest, "agentlog_not_a_proxy", "this is a base URL, and not a proxy for other servers"}
	case !isLoopback(host) && !strings.EqualFold(host, "localhost"): // A page can make its own name resolve to loopback.
		return &Failure{http.StatusForbidden, "agentlog_forbidden", "the Host header must name loopback"}
	case r.Header["Origin"] != nil || r.Header["Sec-Fetch-Site"] != nil: // Node's fetch sends only Sec-Fetch-Mode.
		return &Failure{http.StatusForbidden, "agentlog_forbidden", "a web page may not use this listener"}
	case slices.Contains(segments, ".."):
		return &Failure{http.StatusBadRequest, "agentlog_bad_path", "the path may not contain .."}
	case wantsWebSocket(r):
		return &NoWebSocket
	}
	return nil
}
