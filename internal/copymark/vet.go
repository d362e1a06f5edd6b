package copymark

import (
	"context"
	"strconv"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
)

// VetOnce calls vet, unless that has succeeded for the agent with this very file or database, and not just with a copy of it.
// It is for a program that looks a log over for others' sessions when it first meets it.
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

// vettedAgents has a line for each.
func vettedAgents(ctx context.Context, log eventlog.Log, identity string) string {
	if agents, same := strings.CutPrefix(cachedIdentity(ctx, log, cacheVetted), identity+"\n"); same && identity != "" {
		return agents
	}
	return ""
}
