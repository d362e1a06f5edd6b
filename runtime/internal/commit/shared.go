package commit

import (
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/runtimeext"
	"github.com/agentlog/agentlog/runtime/internal/secret"
)

func init() {
	runtimeext.Sealer = func(secrets []string) runtimeext.Seal {
		masker := secret.New(secrets)
		return func(session string, after eventlog.Head, e eventlog.Event) (eventlog.Record, eventlog.Event, error) {
			return Seal(masker, session, after, e)
		}
	}
}
