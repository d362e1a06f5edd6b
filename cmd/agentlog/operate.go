package main

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/recipe"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/runtime"
)

// operate makes a request about a session, and returns the session after it. Its secrets are masked in the request.
func (a *app) operate(ctx context.Context, part string, request func(*runtime.Operator, *fold.State) error) (found, error) {
	log, err := a.attach(ctx)
	if err != nil {
		return found{}, err
	}
	defer log.Close()
	before, err := a.find(ctx, log, part)
	if err != nil {
		return found{}, err
	}
	secrets := recipe.EnvironmentKeys()
	if before.own {
		stored := recipe.Recorded(before.root)
		secrets = append(stored.SecretValues(), stored.WorkspaceSecrets()...)
	}
	operator, err := runtime.Operate(log, runtime.WithSecrets(secrets...), runtime.WithSecrets(a.logSecrets()...))
	if err == nil {
		err = request(operator, before.State)
	}
	if err != nil {
		return found{}, err
	}
	after, err := load(ctx, log, before.Session())
	if err == nil && before.own {
		recipe.Vouch(ctx, log, after.root)
	}
	return after, err
}

// steer is operate for the commands that then say where the session stands.
func (a *app) steer(ctx context.Context, part string, request func(*runtime.Operator, *fold.State) error) error {
	s, err := a.operate(ctx, part, request)
	if err != nil {
		return err
	}
	doc := a.standing(s)
	return output(a, doc, func() *screen.Page { return view.Standing(s.State, s.below, doc) })
}

// authorFlags say who makes a request, and why.
type authorFlags struct{ by, why string }

func (f *authorFlags) addTo(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().StringVar(&f.by, "by", "", "record `WHO` asks (default: your user name)")
	cmd.Flags().StringVar(&f.why, "why", "", "record the `REASON`")
	return cmd
}

func (f *authorFlags) options() []runtime.RequestOption {
	return []runtime.RequestOption{runtime.By(cmp.Or(f.by, userName())), runtime.Because(f.why)}
}
