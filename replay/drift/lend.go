package drift

import (
	"context"
	"errors"
	"strings"

	"github.com/agentlog/agentlog/replay/internal/asking"
	"github.com/agentlog/agentlog/runtime"
)

func init() {
	asking.New = func(options any) (asking.Asker, error) {
		rp, err := newReplayer(options.(Options))
		if err != nil {
			return nil, err
		}
		return lentAsker{rp.asker}, nil
	}
}

// lentAsker is the asker as package explain uses it.
type lentAsker struct{ asker *asker }

func (l lentAsker) Ask(ctx context.Context, q asking.Question) (runtime.Reply, error) {
	reply, err := l.asker.ask(ctx, question{role: candidate, sample: q.Sample, request: q.Request, usage: q.Usage, prices: q.Prices})
	if missing, ok := errors.AsType[unanswered](err); ok {
		lent := asking.Unanswered{Why: missing.why}
		l.asker.locked(func() {
			if lent.Final = l.asker.stopped != nil; lent.Final {
				lent.Why = strings.TrimPrefix(l.asker.stopped.Error(), "not asked: ")
			}
		})
		return reply, lent
	}
	return reply, err
}

func (l lentAsker) Spent() any { return l.asker.total() }
