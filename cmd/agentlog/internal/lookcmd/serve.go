package lookcmd

import (
	"cmp"
	"crypto/rand"
	"errors"
	"net"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/launch"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/web"
	"github.com/agentlog/agentlog/runtime/control"
)

type serveCommand struct {
	env      *cli.Env
	service  launch.ServiceFlags
	listen   string
	hosts    []string
	readOnly bool
}

func newServeCommand(env *cli.Env) *cobra.Command {
	c := &serveCommand{env: env}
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
  curl -H "Authorization: Bearer $AGENTLOG_TOKEN" http://` + defaultAddress + `/api/sessions`,
		RunE: c.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&c.listen, "listen", defaultAddress,
		"the `ADDR` to listen on. With no host it is loopback, and with port 0 any that is free")
	flags.StringArrayVar(&c.hosts, "host", nil, "also answer to this `NAME`, besides localhost and IP addresses; may be repeated")
	flags.BoolVar(&c.readOnly, "read-only", false, "let no token steer")
	c.service.AddTo(cmd)
	env.AddUnmaskedFlag(cmd)
	return cmd
}

func (c *serveCommand) checkFlags(paths []string) error {
	switch {
	case c.service.NamesAgent() && len(paths) > 0:
		return errors.New("an agent works in a log, which --log names, and takes no SOURCE")
	case !c.service.NamesAgent() && (c.service.Adopt || c.service.Given()):
		return errors.New("those flags are for an agent, which needs --agent or --model")
	}
	return nil
}

func (c *serveCommand) run(cmd *cobra.Command, paths []string) (err error) {
	if err := c.checkFlags(paths); err != nil {
		return cli.UsageError(cmd, err)
	}
	// A signal only ends the context, so that the log is closed and a temporary copy of transcripts is removed.
	ctx := c.env.Log.UntilLost(cli.UntilSignalled(cmd.Context()))
	token, readToken := strings.TrimSpace(os.Getenv("AGENTLOG_TOKEN")), strings.TrimSpace(os.Getenv("AGENTLOG_READ_TOKEN"))
	if token != "" && token == readToken {
		return errors.New("$AGENTLOG_READ_TOKEN is the same as $AGENTLOG_TOKEN, which may steer")
	}
	var doc serveDocument
	if token == "" {
		token, doc.Token = rand.Text(), &token
	}
	listener, err := listen(ctx, c.listen) // This comes first, so that a busy port leaves no session half driven.
	if err != nil {
		return err
	}
	defer listener.Close()
	logger := c.env.Logger()
	s, err := c.openBackend(ctx, paths, doc.Token)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, s.open.Close()) }()

	grant := control.Grant{Who: cli.UserName() + " (by token)", Access: control.Steer}
	if doc.ReadOnly = c.readOnly || s.isCopy; doc.ReadOnly {
		grant.Access = control.Read
	}
	s.api.Authorize = control.Bearer(map[string]control.Grant{token: grant, readToken: {Who: "reader", Access: control.Read}})
	s.api.Log, s.api.Logger, s.api.Hosts = s.Log, logger, c.hosts
	if host, _, _ := net.SplitHostPort(c.listen); host != "" {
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
		c.env.Warn("Other machines can reach " + address.String() + ", and nothing is encrypted. Put a proxy with TLS in front of it.")
	}
	if doc.URL, doc.Source = urlOf(address), s.Name; s.Agent != "" {
		doc.Agent = &s.Agent
	}
	if err := cli.Print(c.env, doc, func() *screen.Page { return servePage(doc) }); err != nil {
		return err
	}
	return serveUntilDone(ctx, listener, site, logger)
}

// serveDocument is printed once the server listens.
type serveDocument struct {
	URL string `json:"url"`
	// Token is null if it came from the environment, where the user already has it.
	Token    *string `json:"token"`
	Source   string  `json:"source"`
	Agent    *string `json:"agent"`
	ReadOnly bool    `json:"read_only"`
}

func servePage(doc serveDocument) *screen.Page {
	p, t, what := new(screen.Page), screen.Table{Indent: screen.Indent, Align: "ll"}, "Serving "+doc.Source
	if doc.Agent != nil {
		what += ", and driving the agent " + *doc.Agent
	}
	if doc.ReadOnly {
		what += ", read only"
	}
	p.Line(screen.Plain(what + ". Ctrl-C ends it."))
	link, token := doc.URL+"/", "that of $AGENTLOG_TOKEN"
	if doc.Token != nil {
		link, token = link+"#token="+*doc.Token, *doc.Token
	}
	t.Row(screen.Quiet("page"), screen.Name(link))
	t.Row(screen.Quiet("API"), screen.Plain(doc.URL+"/api/sessions"))
	t.Row(screen.Quiet("token"), screen.Plain(token))
	p.Table(&t)
	return p
}
