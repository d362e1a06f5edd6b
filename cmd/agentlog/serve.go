package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/web"
	"github.com/agentlog/agentlog/runtime/control"
)

const usualAddress = "127.0.0.1:7070"

type serveFlags struct {
	hostFlags
	listen   string
	hosts    []string
	readOnly bool
}

func (a *app) serveCommand() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:   "serve [SOURCE...]",
		Short: "Show the sessions in a browser, and steer them there or over HTTP",
		Long: `serve has a web page, and an API under /api, for a log that is live or idle. Transcripts and folders are
read once, and can only be looked at. With --agent or --model it also starts and drives sessions.

Every request needs a token: $AGENTLOG_TOKEN, or else one that is made and printed in a link.
$AGENTLOG_READ_TOKEN, if set, is a second one that may only read.`,
		Example: `  agentlog serve
  agentlog serve ~/.claude/projects
  agentlog serve --agent agent.yaml
  curl -H "Authorization: Bearer $AGENTLOG_TOKEN" http://` + usualAddress + `/api/sessions`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			if err := f.conflict(paths); err != nil {
				return usageError(cmd, err)
			}
			return a.serve(cmd.Context(), paths, &f)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.listen, "listen", usualAddress, "the `ADDR` to listen on. With no host it is loopback, and with port 0 any that is free")
	flags.StringArrayVar(&f.hosts, "host", nil, "also answer to this `NAME`, besides localhost and IP addresses; may be repeated")
	flags.BoolVar(&f.readOnly, "read-only", false, "let no token steer")
	return f.addTo(cmd)
}

func (f *serveFlags) conflict(paths []string) error {
	switch {
	case f.namesAgent() && len(paths) > 0:
		return errors.New("an agent works in a log, which --log names, and takes no SOURCE")
	case !f.namesAgent() && (f.adopt || f.agentFlags != agentFlags{cmd: f.cmd}):
		return errors.New("those flags are for an agent, which needs --agent or --model")
	}
	return nil
}

func (a *app) serve(ctx context.Context, paths []string, f *serveFlags) (err error) {
	ctx = a.whileLogLasts(untilSignalled(ctx)) // so that the log is closed, and a copy of transcripts removed
	token, readToken := strings.TrimSpace(os.Getenv("AGENTLOG_TOKEN")), strings.TrimSpace(os.Getenv("AGENTLOG_READ_TOKEN"))
	if token != "" && token == readToken {
		return errors.New("$AGENTLOG_READ_TOKEN is the same as $AGENTLOG_TOKEN, which may steer")
	}
	var doc view.ServeDocument
	if token == "" {
		token, doc.Token = rand.Text(), &token
	}
	listener, err := listen(ctx, f.listen) // first, so that a port in use leaves no session half driven
	if err != nil {
		return err
	}
	defer listener.Close()
	logger := a.logger()
	s, err := a.openServed(ctx, paths, f, doc.Token)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, s.open.close()) }()

	grant := control.Grant{Who: userName() + " (by token)", Access: control.Steer}
	if doc.ReadOnly = f.readOnly || s.isCopy; doc.ReadOnly {
		grant.Access = control.Read
	}
	s.api.Authorize = control.Bearer(map[string]control.Grant{token: grant, readToken: {Who: "reader", Access: control.Read}})
	s.api.Log, s.api.Logger, s.api.Hosts = s.Log, logger, f.hosts
	if host, _, _ := net.SplitHostPort(f.listen); host != "" {
		s.api.Hosts = append(s.api.Hosts, host)
	}
	if s.API, err = control.New(s.api); err != nil {
		return err
	}
	site, err := web.New(s.Config)
	if err != nil {
		return err
	}
	warmUp(ctx, s.API)
	address := listener.Addr().(*net.TCPAddr)
	if !address.IP.IsLoopback() {
		a.say("Other machines can reach " + address.String() + ", and nothing is encrypted. Put a proxy with TLS in front of it.")
	}
	if doc.URL, doc.Source = urlOf(address), s.Name; s.Agent != "" {
		doc.Agent = &s.Agent
	}
	if err := output(a, doc, func() *screen.Page { return view.Serving(doc) }); err != nil {
		return err
	}
	return serveUntilDone(ctx, listener, site, logger)
}

// warmUp has the API read its summaries before a person waits for them. What a large log leaves over, the first page reads.
func warmUp(ctx context.Context, api *control.Handler) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	for _, err := range api.Sessions(ctx, nil) {
		_ = err // the page says what cannot be read
	}
}

// listen goes beyond loopback only if it is given an address that does.
func listen(ctx context.Context, address string) (net.Listener, error) {
	if !strings.Contains(address, ":") && strings.Trim(address, "0123456789") == "" {
		address = ":" + address
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil || port == "" {
		return nil, fmt.Errorf("--listen: want a port, or a host and a port such as %s, not %.80q", usualAddress, address)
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
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 30 * time.Second, WriteTimeout: 2 * time.Minute, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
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
	if server.Shutdown(ctx) != nil { // a client has stalled
		_ = server.Close()
	}
	return nil
}
