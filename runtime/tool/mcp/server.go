package mcp

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/agentlog/agentlog/internal/credential"
)

// Server says how to reach an MCP server. Set either Command or URL.
type Server struct {
	// Name, if set, goes before each tool's name, with an underscore. It is up to 32 of a-z, A-Z, 0-9, _ and -.
	Name string

	// Command is the program and the arguments of a server that speaks on its standard input and output.
	// No shell reads it.
	Command []string
	// Dir is where the command runs. The default is the current folder.
	Dir string
	// Env holds KEY=VALUE pairs to add to the environment, which is otherwise this process's without its credentials.
	// A credential that is given here is masked all the same.
	Env []string

	// URL is the endpoint of a server that speaks streamable HTTP.
	URL string
	// Headers go with every request to URL. They are sent to no other host, and their values are masked in errors.
	Headers map[string]string

	// Timeout is how long a call may take. The default is five minutes.
	Timeout time.Duration
	// NoInstructions keeps the server's instructions out of the prompt.
	NoInstructions bool
	// Secrets are values that the command must not inherit in any variable. They are masked in errors too.
	Secrets []string
}

var serverName = regexp.MustCompile(`^[a-zA-Z0-9_-]{0,32}$`)

func (s Server) check() error {
	malformed := func(pair string) bool { return strings.IndexByte(pair, '=') < 1 }
	switch {
	case !serverName.MatchString(s.Name):
		return errors.New("its name must be up to 32 of a-z, A-Z, 0-9, _ and -")
	case (len(s.Command) == 0) == (s.URL == ""):
		return errors.New("it needs either a command or a URL")
	case s.URL != "" && s.endpoint() == nil:
		return errors.New("its URL must be a valid one that starts with http:// or https://")
	case s.URL != "" && (s.Dir != "" || len(s.Env) > 0):
		return errors.New("a folder and an environment go with a command, not with a URL")
	case s.URL == "" && len(s.Headers) > 0:
		return errors.New("headers go with a URL, not with a command")
	case slices.ContainsFunc(s.Env, malformed):
		return errors.New("each entry of its environment must be KEY=VALUE")
	case s.Timeout < 0:
		return errors.New("its timeout is negative")
	}
	return nil
}

// endpoint is nil unless the server has a usable URL.
func (s Server) endpoint() *url.URL {
	endpoint, err := url.Parse(s.URL)
	if err != nil || endpoint.Host == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https" {
		return nil
	}
	return endpoint
}

// credentials are what the server may come across or is given, as far as names and shapes tell.
func (s Server) credentials() []string {
	pairs := slices.Concat(os.Environ(), s.Env, []string{"URL=" + s.URL})
	for name, value := range s.Headers {
		pairs = append(pairs, name+"="+value)
	}
	return credential.InEnvironment(pairs)
}

func (s Server) clone() Server {
	s.Command, s.Env, s.Secrets = slices.Clone(s.Command), slices.Clone(s.Env), slices.Clone(s.Secrets)
	s.Headers = maps.Clone(s.Headers)
	return s
}

// label names the server in messages, using only parts that cannot hold a credential.
func (s Server) label() string {
	name := s.Name
	if endpoint := s.endpoint(); endpoint != nil {
		name = cmp.Or(name, endpoint.Host)
	} else if len(s.Command) > 0 {
		name = cmp.Or(name, s.Command[0])
	}
	if name == "" {
		return "MCP server"
	}
	return fmt.Sprintf("MCP server %q", name)
}
