package operate

import (
	"context"
	"errors"
	"fmt"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/agentfile"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view/sessionview"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/runtime"
)

// A RequestFunc makes a request about a session, given the session's state before it.
type RequestFunc func(*runtime.Operator, *fold.State) error

// Request finds a session, makes a request about it, and returns the session as it then stands. The session's secrets
// are masked in whatever the request records.
func Request(ctx context.Context, env *cli.Env, part string, request RequestFunc) (Session, error) {
	log, err := env.Log.Attach(ctx)
	if err != nil {
		return Session{}, err
	}
	defer log.Close()
	before, err := Find(ctx, env, log, part)
	if err != nil {
		return Session{}, err
	}
	secrets := agentfile.EnvironmentKeys()
	if before.Own {
		stored := agentfile.Recorded(before.Root)
		secrets = append(stored.SecretValues(), stored.WorkspaceSecrets()...)
	}
	operator, err := runtime.Operate(log, env.Masking(secrets)...)
	if err == nil {
		err = request(operator, before.State)
	}
	if errors.Is(err, runtime.ErrSecretsUnknown) {
		err = fmt.Errorf("%w; send it through that service, or add --allow-unmasked if it holds none of them", err)
	}
	if err != nil {
		return Session{}, err
	}
	after, err := Load(ctx, log, before.State.Session())
	if err == nil && before.Own {
		agentfile.SignHeads(ctx, log, after.Root)
	}
	return after, err
}

// Steer is like Request, and then prints the session's status.
func Steer(ctx context.Context, env *cli.Env, part string, request RequestFunc) error {
	s, err := Request(ctx, env, part, request)
	if err != nil {
		return err
	}
	return PrintStatus(env, s, Status(env, s))
}

// Status describes where a session stands, and which commands a person may want next.
func Status(env *cli.Env, s Session) sessionview.StatusDocument {
	stored := agentfile.Recorded(s.Root)
	needsResume := stored != nil && (!stored.IsService || !env.Log.IsDatabase())
	next := sessionview.NextCommands{Log: env.Log.Flag, NeedsResume: needsResume, Root: s.Root.Session()}
	return sessionview.StatusOf(s.State, s.Descendants, env.Log.Name, next)
}

// PrintStatus prints what Status has returned, as the command's result.
func PrintStatus(env *cli.Env, s Session, doc sessionview.StatusDocument) error {
	return cli.Print(env, doc, func() *screen.Page { return sessionview.Status(s.State, s.Descendants, doc) })
}
