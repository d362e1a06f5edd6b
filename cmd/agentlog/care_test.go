//go:build unix

package main_test

import (
	byteorder "encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	bolt "go.etcd.io/bbolt"
)

// pruning spells out the JSON names that scripts rely on.
type pruning struct {
	DryRun bool `json:"dry_run"`
	Pruned []struct {
		ID  string `json:"id"`
		Seq int    `json:"seq"`
	} `json:"pruned"`
	BytesBefore int `json:"bytes_before"`
	BytesAfter  int `json:"bytes_after"`
}

func onFileAndDatabase(t *testing.T, test func(u *user, inFile bool)) {
	t.Parallel()
	t.Run("file", func(t *testing.T) { test(newUser(t), true) })
	t.Run("postgres", func(t *testing.T) {
		u := newUser(t)
		u.onDatabase()
		test(u, false)
	})
}

func TestPruningFromTheCommandLine(t *testing.T) {
	onFileAndDatabase(t, func(u *user, inFile bool) {
		u.run(2, "prune", "--label", "a=b").complains("there is no log")
		u.run(2, "rebuild").complains("there is no log")
		u.run(0, "import", sessions)
		u.run(0, "verify", "--save-heads", "heads.json").says("Saved 36 heads")
		u.run(2, "prune").complains("prune needs --older-than")
		u.run(2, "prune", "--label", "task=refund", "--older-than", "").complains("--older-than is empty")
		u.run(2, "prune", "--session", "refund").complains("more than one id")
		u.run(0, "prune", "--label", "task=refund", "--dry-run").says("refund-5 34 events", "Would prune 5 sessions")
		u.run(0, "stats").says("sessions 36")

		done := decode[pruning](u.run(0, "prune", "--session", "refund-1", "--json"))
		if fmt.Sprint(done.DryRun, done.Pruned) != "false [{refund-1 34}]" || inFile && done.BytesAfter >= done.BytesBefore {
			u.Errorf("got %+v", done)
		}
		u.run(0, "prune", "--older-than", "2026-03-03").says("where-is-it-2")
		u.run(0, "prune", "--label", "task=hasty-refund", "--label", "outcome=failed")
		u.run(0, "prune", "--session", "blind-refund-1", "--session", "double-refund-1", "--session", "large-refund-1")
		// It is now a part of just one other id.
		u.run(0, "prune", "--session", "refund-1").says("nothing to prune").complains("Already done")
		for _, args := range [][]string{{"show", "refund-1"}, {"show", "ge-refund-1"}, {"send", "refund-1", "hi"}, {"export", "--session", "refund-1"}} {
			u.run(2, args...).complains("refund-1 was pruned at")
		}
		u.run(0, "import", sessions).says("Added 0 sessions", "Left out 7 sessions that it has pruned")
		u.run(0, "rebuild").says("29 sessions")
		u.run(0, "verify", "--heads", "heads.json").says("Whole: 29 sessions", "29 held, 7 pruned, 0 lost")
		u.run(0, "backup", "copy.db").says("Copied 29 sessions")
		u.run(0, "verify", "copy.db", "--heads", "heads.json").says("29 held, 7 pruned, 0 lost")
		u.run(0, "replay").says("29 sessions replayed exactly")
	})
}

func TestALogIsBackedUpWhileItIsDriven(t *testing.T) {
	onFileAndDatabase(t, func(u *user, inFile bool) {
		running := u.start(allowing(u.scripted(blocked, say("Done.")))...)
		u.awaitMarks(1)
		u.run(0, "backup", "early.db", "--json").says(`"file": "early.db"`, `"sessions": 1`)
		early := u.read("early.db")
		u.run(2, "backup", "early.db").complains("never replaced")
		u.run(2, "backup", "postgres://me:secret@db/x").complains("makes a file")
		u.run(3, "prune", "--session", "s", "--dry-run").says("s stays: it is running")
		if inFile {
			u.run(2, "rebuild").complains("has this log open")
			u.run(2, "salvage", "saved.db").complains("has this log open")
		} else {
			u.run(0, "rebuild", "--json").says(`"sessions": 1`)
			u.run(2, "salvage", "saved.db").complains("is for a log in a file")
		}
		u.letThrough()
		running.ends(0)
		u.replaysExactly()

		u.write("heads.json", u.run(0, "verify", "--json").stdout)
		u.run(0, "verify", "early.db").says("Whole")
		heads := u.read("heads.json")
		u.run(1, "verify", "early.db", "--heads", "heads.json", "--save-heads", "heads.json").says("session s has lost its end", "1 lost").complains("not saved")
		u.run(2, "verify", "--save-heads", "early.db").complains("not a file of heads")
		u.run(2, "verify", "--heads", "allow.yaml").complains("not a file of heads")
		u.run(2, "verify", "--heads", "heads.json", "--label", "a=b").complains("the whole of one log")
		if u.read("early.db") != early || u.read("heads.json") != heads {
			u.Error("a file was replaced")
		}
		u.run(0, "prune", "--session", "s")
		u.run(2, u.scripted(say("Again."))...).complains("session s was pruned")
		u.run(0, "verify", "--heads", "heads.json").says("1 pruned")
	})
}

func TestEveryCommandNamesTheDamage(t *testing.T) {
	first := newUser(t)
	first.run(0, "import", sessions)
	whole := first.read("agentlog.db")
	db := must(bolt.Open(first.path("agentlog.db"), 0o600, nil))
	cyclic := []byte(whole)
	check(errors.Join(db.View(func(tx *bolt.Tx) error {
		root := tx.Bucket([]byte("tape")).Root()
		page := cyclic[root*4096:]
		for i := range int(byteorder.NativeEndian.Uint16(page[10:])) {
			byteorder.NativeEndian.PutUint64(page[16+16*i+8:], uint64(root))
		}
		return nil
	}), db.Close()))

	for name, c := range map[string]struct {
		content, damage string
		salvage         int
	}{
		"cycle": {string(cyclic), "has keys that do not belong there", 0},
		"cut":   {whole[:len(strings.TrimRight(whole, "\x00"))/2], "the file is cut short", 1},
		"empty": {"", "the file is empty", 2},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			u.write("agentlog.db", c.content)
			for _, args := range [][]string{
				{"list"}, {"stats"}, {"show", "outage"}, {"export"}, {"tail", "outage"}, {"explain", "outage"}, {"diff", "outage", "cancel-1"}, {"memory"},
				{"label", "outage", "a=b"}, {"send", "outage", "hi"}, {"kill"}, {"resume", "outage"}, {"fork", "outage", "--at", "0"}, u.scripted(say("Hi.")),
				{"import", sessions}, {"serve", "--listen", "127.0.0.1:0"}, {"backup", "copy.db"}, {"rebuild"}, {"prune", "--older-than", "1d"},
			} {
				u.run(2, args...).complains("agentlog.db: damaged", c.damage)
			}
			u.run(1, "replay").complains(c.damage)
			u.run(1, "verify").complains(c.damage).says("agentlog salvage")
			u.run(c.salvage, "salvage", "saved.db")
			if c.salvage < 2 {
				u.run(0, "replay", "saved.db").says("replayed exactly")
			}
			if u.read("agentlog.db") != c.content || len(must(filepath.Glob(u.path(".*")))) > 0 {
				t.Error("the log was changed, or a draft was left")
			}
		})
	}
}

func TestADamagedSessionsIDMeansNoOther(t *testing.T) {
	u := newUser(t)
	u.run(0, "import", sessions)
	const head = "\x08refund-1" // an id follows its length
	u.write("agentlog.db", regexp.MustCompile(`(?s)`+head+`.`).ReplaceAllString(u.read("agentlog.db"), head+"\x7f"))
	for _, args := range [][]string{{"label", "refund-1", "a=b"}, {"show", "refund-1"}, {"export", "--session", "refund-1"}} {
		u.run(2, args...).complains("the head of session refund-1 is unreadable")
	}
	u.run(0, "show", "outage").says("outage-1")
}

func TestSalvageSaysWhatIsLost(t *testing.T) {
	u := newUser(t)
	u.run(0, "import", sessions)
	u.run(0, "salvage", "all.db").says("Put 36 sessions", "No event was lost")
	u.write("agentlog.db", strings.ReplaceAll(u.read("agentlog.db"), "photo", "phoTo"))
	u.run(2, "prune", "--session", "outage").complains("Nothing was changed", "agentlog salvage")
	u.run(1, "salvage", "most.db").says("large-refund-3 0 35", "Put 35 sessions")
	u.run(1, "salvage", "json.db", "--json").says(`"id": "large-refund-3", "kept": 0, "had": 35, "sure": true`)
	u.run(2, "salvage", "agentlog.db").complains("never replaced")
	if mode := must(os.Stat(u.path("most.db"))).Mode(); mode != 0o600 {
		t.Errorf("the new file has the mode %v", mode)
	}
}
