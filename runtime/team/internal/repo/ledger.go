package repo

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/gob"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// maxUncommitted keeps a team from copying a home directory, or a folder of packages that nothing ignores.
const maxUncommitted = 20_000

type owner string

const (
	ofUser owner = "user"
	ofTeam owner = "team"
)

// entry is a path that differs from HEAD.
type entry struct {
	Owner owner
	Stamp string
	// Mixed is set if the file is the user's, and has work of the team's in it too.
	Mixed bool
	// SetUp is set if setting up has changed it last. It is then a log or the like, which a trial may change again.
	SetUp bool
	// Copied is the stamp that the file had when it was last copied.
	Copied string
}

// ledger says whose each uncommitted path is. Without it, all are the user's, which is the safe mistake.
// It is stored as a gob, since a path may be any bytes.
type ledger struct {
	Paths map[string]entry
	// Calling is set while a call runs, and so after a crash. Writing is the paths that it is known to write.
	Calling bool
	Writing []string
}

// tree is the working tree at one moment.
type tree struct {
	ledger
	head    string   // empty before the first commit
	ignored []string // files, and folders with a slash at their end
}

const gone = "gone"

// stamp changes whenever a file does. A folder counts as no file.
func (r *Repo) stamp(path string) string {
	info, err := os.Lstat(r.file(path))
	if err != nil || info.Mode().Type()&^fs.ModeSymlink != 0 {
		return gone
	}
	return fmt.Sprint(info.Size(), info.ModTime().UnixNano(), info.Mode())
}

// fieldsBeforePath is for each kind of entry that git's status has: changed, unmerged and untracked.
var fieldsBeforePath = map[string]int{"1": 7, "u": 9, "?": 0}

// scan takes every uncommitted path in the folder for the user's. It runs twice for each call, so it starts git only once.
func (r *Repo) scan(ctx context.Context) (*tree, error) {
	t := &tree{ledger: ledger{Paths: map[string]entry{}}}
	out, err := r.git(ctx, "status", "--porcelain=v2", "--branch", "--no-ahead-behind", "-z", "--no-renames",
		"--untracked-files=all", "--ignored=matching", "--ignore-submodules=all", "--", cmp.Or(r.prefix, "."))
	for line := range strings.SplitSeq(out, "\x00") {
		switch kind, rest, _ := strings.Cut(line, " "); kind {
		case "#":
			if head, found := strings.CutPrefix(rest, "branch.oid "); found && head != "(initial)" {
				t.head = head
			}
		case "!":
			t.ignored = append(t.ignored, rest)
		default:
			fields := strings.SplitN(rest, " ", fieldsBeforePath[kind]+1)
			if path := fields[len(fields)-1]; path != "" && !strings.HasSuffix(path, "/") && !r.hides(path) { // a folder here is another repository
				t.Paths[path] = entry{Owner: ofUser, Stamp: r.stamp(path)}
			}
		}
	}
	return t, err
}

func (r *Repo) hides(path string) bool {
	return slices.ContainsFunc(r.hidden, func(hidden string) bool {
		return strings.HasPrefix(r.file(path)+string(filepath.Separator), hidden+string(filepath.Separator))
	})
}

func (t *tree) ignores(path string) bool {
	return slices.ContainsFunc(t.ignored, func(ignored string) bool {
		return path == ignored || strings.HasSuffix(ignored, "/") && strings.HasPrefix(path, ignored)
	})
}

// look is scan with the owners from the ledger. A file that has changed outside a call is the user's from then on.
func (r *Repo) look(ctx context.Context) (now *tree, was ledger, err error) {
	if now, err = r.scan(ctx); err != nil {
		return nil, was, err
	}
	if read(r.ledgerFile(), func(f io.Reader) error { return gob.NewDecoder(f).Decode(&was) }) != nil {
		was = ledger{}
	}
	for path, e := range now.Paths {
		switch known := was.Paths[path]; {
		case known.Stamp == e.Stamp:
			e = known
		case known.Owner != ofUser && slices.Contains(was.Writing, path):
			e.Owner = ofTeam
		default:
			e.Mixed = known.Mixed || known.Owner == ofTeam && !known.SetUp || known.Owner == "" && was.Calling
		}
		now.Paths[path] = e
	}
	if users := len(now.of(ofUser)); users > maxUncommitted {
		return nil, was, fmt.Errorf("%d files are uncommitted, and a team works among at most %d; commit them, or have git ignore them", users, maxUncommitted)
	}
	return now, was, nil
}

func (l *ledger) of(whose owner) (paths []string) {
	for _, path := range slices.Sorted(maps.Keys(l.Paths)) {
		if l.Paths[path].Owner == whose {
			paths = append(paths, path)
		}
	}
	return paths
}

func (r *Repo) ledgerFile() string {
	return r.own(fmt.Sprintf("ledger-%.6x", sha256.Sum256([]byte(r.prefix))))
}

func (r *Repo) store(l *ledger) error {
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(l); err != nil {
		return err
	}
	return replace(r.ledgerFile(), &data, 0o600)
}

// Status is what a newcomer to the folder should know of its repository.
type Status struct {
	Head string `json:"head,omitzero"`
	// Commits are the latest few, with their subjects.
	Commits []string `json:"commits,omitempty"`
	// Users are the files that hold uncommitted work of the user's, and Stamp changes whenever they do.
	Users []string `json:"uncommitted,omitempty"`
	Stamp string   `json:"stamp,omitzero"`
	// SetUp are the uncommitted files that setting up has made or changed.
	SetUp []string `json:"set_up,omitempty"`
}

// peek is look for a caller that changes nothing. The tree is nil if there is no repository yet.
func (r *Repo) peek(ctx context.Context) (*tree, error) {
	if err := r.locate(ctx); err != nil || r.top == "" {
		return nil, err
	}
	t, _, err := r.look(ctx)
	return t, cmp.Or(err, r.idle())
}

// Status changes nothing. It is empty if there is no repository yet.
func (r *Repo) Status(ctx context.Context) (s Status, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	t, err := r.peek(ctx)
	if err != nil || t == nil {
		return s, err
	}
	stamps := sha256.New()
	for _, path := range t.of(ofUser) {
		stamps.Write([]byte(path + t.Paths[path].Stamp))
	}
	s = Status{Head: t.head, Users: r.names(t.of(ofUser)), Stamp: fmt.Sprintf("%.8x", stamps.Sum(nil))}
	s.SetUp = r.names(slices.DeleteFunc(t.of(ofTeam), func(path string) bool { return !t.Paths[path].SetUp }))
	if t.head == "" {
		return s, nil
	}
	out, err := r.git(ctx, "log", "-n", "10", "--no-show-signature", "--format=%h %s")
	s.Commits = strings.Split(strings.TrimSpace(out), "\n")
	return s, err
}

// IsUsers reports whether a file, under any name that leads to it, holds uncommitted work of the user's.
func (r *Repo) IsUsers(ctx context.Context, name string) (bool, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	t, err := r.peek(ctx)
	if err != nil || t == nil {
		return false, err
	}
	info, _ := os.Stat(r.absolute(name))
	return slices.ContainsFunc(t.of(ofUser), func(path string) bool {
		theirs, _ := os.Stat(r.file(path))
		return os.SameFile(info, theirs)
	}), nil
}
