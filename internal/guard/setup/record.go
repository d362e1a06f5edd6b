package setup

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/agentlog/agentlog/internal/atomicfile"
	"github.com/agentlog/agentlog/internal/peek"
	"github.com/agentlog/agentlog/internal/realpath"
	"github.com/agentlog/agentlog/internal/userdir"
)

// record is what is kept of one installation. Only the user can read it, since settings may hold keys.
type record struct {
	Policy string    `json:"policy"`
	Time   time.Time `json:"time"`
	// Before is the settings file without the hook, and After the digest of the file with it.
	Before []byte `json:"before"`
	After  string `json:"after"`
	// MadeFile and MadeFolder are set if the settings file, or its folder too, did not exist.
	MadeFile   bool `json:"made_file"`
	MadeFolder bool `json:"made_folder"`
}

// stateFile returns the path of a file that this package keeps in the user's state folder.
func stateFile(name string) (string, error) {
	state, err := userdir.State()
	return filepath.Join(state, "guard-setup", name), err
}

func digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

func (t Target) recordFile() (string, error) {
	file, err := t.File()
	if err != nil {
		return "", err
	}
	return stateFile(fmt.Sprintf("%s-%.32s.json", t.Client, digest([]byte(file))))
}

// record returns the zero record if there is none, as for a hook that was written by hand.
func (t Target) record() record {
	file, _ := t.recordFile() // without a home folder there is nothing to read
	return readRecord(file)
}

func readRecord(file string) (r record) {
	if json.Unmarshal(peek.File(file, 2*maxSettings), &r) != nil {
		return record{}
	}
	return r
}

// keep stores the target's record, or removes it if r is nil.
func (t Target) keep(r *record) error {
	file, err := t.recordFile()
	if err != nil {
		return err
	}
	if r == nil {
		return os.RemoveAll(file)
	}
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	return atomicfile.Write(file, data)
}

// policyInUse reports whether any installation has this policy.
func policyInUse(policy string) bool {
	folder, _ := stateFile("") // without a home folder there is nothing to read
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if readRecord(filepath.Join(folder, entry.Name())).Policy == policy {
			return true
		}
	}
	return false
}

// PolicyFor returns the policy for a session that works in a folder. That is the one with which the user installed a
// guard for the nearest project around the folder, and otherwise the given one.
//
// The user's hook and a project's both fire for a call there, and so they agree. Settings that came with a clone have no
// record, and so they cannot replace the user's policy.
func PolicyFor(client, policy, folder string) string {
	if folder == "" {
		return policy
	}
	for at := realpath.Of(folder); at != filepath.Dir(at); at = filepath.Dir(at) {
		project := Target{client, at}
		if r := project.record(); r.Policy != "" && !project.isUsers() && project.Hook() != (Hook{}) {
			return r.Policy
		}
	}
	return policy
}

// isUsers reports whether a project's settings file is the user's own, as Codex's is in the home folder.
func (t Target) isUsers() bool {
	own, _ := t.File()
	users, err := Target{Client: t.Client}.File()
	return err == nil && realpath.Of(own) == realpath.Of(users)
}

// NoteFired records that a client has just run the hook, for [Target.Status]. A failure must not keep the hook from its
// work, so it is ignored.
func NoteFired(client, session string) {
	if file, err := stateFile(client + ".fired"); err == nil && os.MkdirAll(filepath.Dir(file), 0o700) == nil {
		_ = os.WriteFile(file, []byte(session+"\n"), 0o600)
	}
}

// lastFired returns the zero time if the hook has never fired.
func lastFired(client string) time.Time {
	file, _ := stateFile(client + ".fired") // without a home folder there is nothing to read
	info, err := os.Stat(file)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// NoteFailure records why the hook could not judge a call, or with nil that it could, for [Target.Status].
func NoteFailure(client string, failure error) {
	switch file, err := stateFile(client + ".failed"); {
	case err != nil:
	case failure == nil:
		_ = os.Remove(file)
	default:
		_ = os.WriteFile(file, []byte(failure.Error()), 0o600) // On a full disk, status finds the cause by itself.
	}
}

// lastFailure returns why the hook could not judge the latest call, or "" if it could, or if that was before a time.
func lastFailure(client string, since time.Time) string {
	file, _ := stateFile(client + ".failed") // Without a home folder there is nothing to read.
	if info, err := os.Stat(file); err != nil || info.ModTime().Before(since) {
		return ""
	}
	text, _ := readFile(file)
	return string(text)
}
