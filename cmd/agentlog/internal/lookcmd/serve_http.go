package lookcmd

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/agentlog/agentlog/runtime/control"
)

const defaultAddress = "127.0.0.1:7070"

// warmUp has the API read the sessions' summaries before a person waits for them. If the log is too large for that, the
// first page reads the rest.
func warmUp(ctx context.Context, api *control.Handler) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	for _, err := range api.Sessions(ctx, nil) {
		_ = err // The page reports what cannot be read.
	}
}

// listen listens on loopback, unless the address names another host.
func listen(ctx context.Context, address string) (net.Listener, error) {
	if !strings.Contains(address, ":") && strings.Trim(address, "0123456789") == "" {
		address = ":" + address
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil || port == "" {
		return nil, fmt.Errorf("--listen: want a port, or a host and a port such as %s, not %.80q", defaultAddress, address)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port))
	if err != nil {
		return nil, fmt.Errorf("%w; --listen names another address", err)
	}
	return listener, nil
}

func urlOf(address *net.TCPAddr) string {
	if address.IP.IsUnspecified() {
		return fmt.Sprint("http://127.0.0.1:", address.Port)
	}
	return "http://" + address.String()
}

func serveUntilDone(ctx context.Context, listener net.Listener, site http.Handler, logger *slog.Logger) error {
	const grace = 2 * time.Second
	server := &http.Server{
		Handler: site, BaseContext: func(net.Listener) context.Context { return ctx }, ErrorLog: slog.NewLogLogger(logger.Handler(), slog.LevelError),
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 30 * time.Second, WriteTimeout: 2 * time.Minute,
		IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
	defer cancel()
	if server.Shutdown(ctx) != nil { // A client has stalled.
		_ = server.Close()
	}
	return nil
}
