package properties

import (
	"context"
	"flag"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"
	bolt "go.etcd.io/bbolt"
	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
)

func TestMain(m *testing.M) {
	if os.Getenv("RAPID_SEED") == "" {
		check(flag.Set("rapid.seed", "1")) // a flag on the command line still overrides it
	}
	goleak.VerifyTestMain(m)
}

var ctx = context.Background()

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// diffOf leaves cmp, which is many times slower, to describe a difference that has been found.
func diffOf[T any](want, got T) string {
	if reflect.DeepEqual(want, got) {
		return ""
	}
	return cmp.Diff(want, got)
}

// scratchPath names a log file that lasts for one case of a property.
func scratchPath(t *rapid.T) string {
	dir := must(os.MkdirTemp("", "agentlog-property"))
	t.Cleanup(func() { check(os.RemoveAll(dir)) })
	return filepath.Join(dir, "log.db")
}

func readEvents(log eventlog.Log) (events []eventlog.Event) {
	for e, err := range eventlog.Events(log.Read(ctx, session, 0)) {
		events = append(events, must(e, err))
	}
	return events
}

// usedBytes is the size of the pages in use in a closed log. The file itself grows in steps.
func usedBytes(path string) int {
	db := must(bolt.Open(path, 0o600, &bolt.Options{ReadOnly: true, PreLoadFreelist: true}))
	defer db.Close()
	tx := must(db.Begin(false))
	defer func() { check(tx.Rollback()) }()
	return int(tx.Size()) - db.Stats().FreePageN*db.Info().PageSize
}

// folded gives a test the parts of a state that are not public.
func folded(s *projector.State) *fold.State { return (*fold.State)(s) }
