package workspace

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/agentlog/agentlog/eventlog"
)

// Option configures a [Workspace]. A relative path in one starts at the current folder, not at the workspace.
type Option func(*settings)

type settings struct {
	protected, controls []string
	mayRead, mayWrite   []string
	noSandbox           bool
	secrets, env        []string
	shellTimeout        time.Duration
}

// Protect makes the file tools refuse these files and folders, under any name that leads to them, and leave them out of
// listings and searches. They need not exist yet. A confined command is kept from those that are outside the workspace.
// [Open] refuses a path that covers the whole workspace. The log of the session that makes a call is always protected.
func Protect(paths ...string) Option {
	return func(s *settings) { s.protected = append(s.protected, paths...) }
}

// Controls is [Protect] for the files that set the agent's limits, such as its policy. If one of them changes while a
// command runs, policy.Load refuses it until a person has accepted the change with agentlog review. A policy file in
// the workspace counts without being named if this process has loaded it, or if any process has named it.
func Controls(files ...string) Option {
	return func(s *settings) { s.controls = append(s.controls, files...) }
}

// Readable lets confined commands read these files and folders too. A credential file among them needs no approval.
func Readable(paths ...string) Option {
	return func(s *settings) { s.mayRead = append(s.mayRead, paths...) }
}

// Writable lets confined commands read and write these files and folders too, and connect to the sockets among them.
func Writable(paths ...string) Option {
	return func(s *settings) { s.mayWrite = append(s.mayWrite, paths...) }
}

// NoSandbox gives every command all the rights of this process, as is reasonable in a container that is thrown away.
func NoSandbox() Option { return func(s *settings) { s.noSandbox = true } }

// Env gives commands these variables, as NAME=VALUE. It is how a command gets a credential, which is masked all the same.
func Env(pairs ...string) Option {
	return func(s *settings) { s.env = append(s.env, pairs...) }
}

// Secrets keeps any environment variable that holds one of these values from commands, and keeps output from being
// cut in the middle of one. It masks nothing: that is the runtime's job.
func Secrets(values ...string) Option {
	return func(s *settings) { s.secrets = append(s.secrets, values...) }
}

// ShellTimeout sets how long a command may run. The default is two minutes.
func ShellTimeout(d time.Duration) Option {
	return func(s *settings) { s.shellTimeout = d }
}

// check also makes the paths absolute.
func (s *settings) check() (err error) {
	if s.shellTimeout <= 0 {
		return eventlog.Invalid(fmt.Errorf("the shell's timeout is %v, and must be above zero", s.shellTimeout))
	}
	if slices.ContainsFunc(s.env, func(pair string) bool { return strings.IndexByte(pair, '=') < 1 }) {
		return eventlog.Invalid(errors.New("each entry of the commands' environment must be NAME=VALUE"))
	}
	s.protected = append(s.protected, s.controls...)
	for _, paths := range []*[]string{&s.protected, &s.controls, &s.mayRead, &s.mayWrite} {
		if *paths, err = absolute(*paths); err != nil {
			return err
		}
	}
	return nil
}
