package properties

import (
	"errors"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay/upkeep"
)

func TestAnErasureOnAFullDiskHarmsNothing(t *testing.T) {
	onSmallDisk(t, func(dir string) {
		rng, log := rand.New(rand.NewPCG(3, 3)), must(eventlog.Open(filepath.Join(dir, "log.db")))
		defer log.Close()
		add := func(session string, bodies ...eventlog.Body) {
			for _, body := range bodies {
				must(eventlog.Append(ctx, log, session, must(log.Head(ctx, session)), eventlog.Event{Body: body}))
			}
		}
		add("gone", &eventlog.Started{}, &eventlog.Ended{Reason: eventlog.StopFinalAnswer})
		add("stays", &eventlog.Started{}, &eventlog.Noted{About: incompressible(rng, 400_000)})
		selection := upkeep.Selection{Sessions: []string{"gone"}}
		for spare := 0; spare < 400_000; spare = 2*spare + 4096 { // so that it is cut off in each of its steps
			free := fill(dir, spare)
			_, err := upkeep.Erase(ctx, log, selection)
			if !errors.Is(err, syscall.ENOSPC) || !strings.HasSuffix(err.Error(), "nothing was erased") {
				t.Fatalf("with room for %d bytes, got %v", spare, err)
			}
			if drafts := must(filepath.Glob(filepath.Join(dir, ".*.draft*"))); drafts != nil {
				t.Errorf("it has left %v", drafts)
			}
			free()
			add("gone", &eventlog.Noted{})
			add("stays", &eventlog.Noted{})
			check(log.Check(ctx))
		}
		if done := must(upkeep.Erase(ctx, log, selection)); len(done.Families) != 1 {
			t.Errorf("with room, got %+v", done)
		}
	})
}
