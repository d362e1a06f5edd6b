package copymark

import (
	"context"
	"strconv"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
)

// VetOnce calls vet, unless vet has already succeeded for this agent on this very file or database. A success on a copy
// does not count. The command uses it to check a log for other people's sessions when it first meets that log.
func VetOnce(ctx context.Context, log eventlog.Log, agent string, vet func() error) error {
	identity, err := identityOf(ctx, log)
	if err != nil {
		return err
	}
	agents, entry := vettedAgents(ctx, log, identity), strconv.Quote(agent)+"\n"
	if strings.Contains("\n"+agents, "\n"+entry) {
		return nil
	}
	if err := vet(); err != nil {
		return err
	}
	cacheIdentity(ctx, log, cacheVetted, identity+"\n"+agents+entry)
	return nil
}

// vettedAgents returns the quoted names of the agents that were vetted under this identity, one on each line.
func vettedAgents(ctx context.Context, log eventlog.Log, identity string) string {
	if agents, same := strings.CutPrefix(cachedIdentity(ctx, log, cacheVetted), identity+"\n"); same && identity != "" {
		return agents
	}
	return ""
}
