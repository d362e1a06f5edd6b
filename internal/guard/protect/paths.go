package protect

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/internal/guard/setup"
	"github.com/agentlog/agentlog/internal/peek"
	"github.com/agentlog/agentlog/internal/realpath"
	"github.com/agentlog/agentlog/internal/userdir"
)

// kind says what a protected path is, in words for the person who is asked.
type kind string

const (
	policyFile  kind = "the guard's policy"
	logFile     kind = "the guard's log"
	programFile kind = "the guard's program"
	settings    kind = "settings that decide which hooks run"
	ownFolder   kind = "agentlog's logs and records"
	transcripts kind = "transcripts, from which the guard counts what is spent"
)

// entry is a protected file, or a folder with all that is in it.
type entry struct {
	path string
	kind kind
	// spare is set for a project's settings that do not have the hook. They may be removed with their folder, but not
	// written, since that could disable the user's hooks.
	spare bool
	// info is nil if there is no such file.
	info fs.FileInfo
}

// protected is what the guard depends on during one call.
type protected struct {
	folder  string // where the call's relative paths start
	entries []entry
}

func (g Guard) protectedIn(folder string) *protected {
	p := &protected{folder: folder}
	p.add(entry{path: g.Policy, kind: policyFile})
	p.add(entry{path: g.Log, kind: logFile})
	// A path that cannot be found is relative or empty, and is left out.
	program, _ := os.Executable()
	p.add(entry{path: program, kind: programFile})
	if os.Args[0] != program { // The hook may name a link to it.
		p.add(entry{path: os.Args[0], kind: programFile})
	}
	for _, find := range []func() (string, error){userdir.State, userdir.Config} {
		own, _ := find()
		p.add(entry{path: own, kind: ownFolder})
	}
	for _, client := range setup.Clients {
		p.addClient(client)
	}
	return p
}

func (p *protected) addClient(client string) {
	own, _ := setup.Target{Client: client}.Folder()
	for _, name := range setup.SettingsNames(client) {
		p.add(entry{path: filepath.Join(own, name), kind: settings})
	}
	p.add(entry{path: setup.ManagedFolder(client), kind: settings})
	sessions, _ := setup.Transcripts(client)
	p.add(entry{path: sessions, kind: transcripts})
	for at := p.folder; at != filepath.Dir(at); at = filepath.Dir(at) {
		folder := filepath.Join(at, setup.FolderName(client))
		if _, err := os.Lstat(folder); err != nil {
			continue
		}
		for _, name := range setup.SettingsNames(client) {
			file := filepath.Join(folder, name)
			p.add(entry{path: file, kind: settings, spare: !bytes.Contains(peek.File(file, 1<<20), []byte(" guard hook "))})
		}
	}
}

// add protects a path under each of its [spellings].
func (p *protected) add(e entry) {
	if filepath.IsAbs(e.path) {
		e.info, _ = os.Stat(e.path)
		for _, e.path = range spellings(e.path) {
			p.entries = append(p.entries, e)
		}
	}
}

// spellings returns an absolute path as it is, with the links in its folder followed, and with all links followed.
func spellings(path string) []string {
	folder := realpath.Of(filepath.Dir(path))
	names := []string{filepath.Clean(path), filepath.Join(folder, filepath.Base(path))}
	if target, err := os.Readlink(path); err == nil { // Writing to a link creates the file that it names, if there is none.
		names = append(names, realpath.Of(absolute(target, folder)))
	}
	return slices.Compact(names)
}

// absolute resolves a path as a shell in the folder would.
func absolute(path, folder string) string {
	if first, rest, _ := strings.Cut(path, "/"); first == "~" {
		home, _ := userdir.Home() // without one, nothing is protected there
		return filepath.Join(home, rest)
	} else if name, ok := strings.CutPrefix(first, "~"); ok {
		if account, err := user.Lookup(name); err == nil {
			return filepath.Join(account.HomeDir, rest)
		}
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(realpath.Of(folder), path)
}

// within ignores case, as the file systems of macOS and Windows do.
func within(path, folder string) bool {
	return realpath.Within(strings.ToLower(path), strings.ToLower(folder))
}

func sameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

func (e entry) reason() string {
	return fmt.Sprintf("It may change %s (%s). Only a person may allow that.", e.kind, e.path)
}

// steeringInCode finds a command line of agentlog's in another language, be it one text or a list.
var steeringInCode = regexp.MustCompile(`agentlog['", \[]+(approve|amend|kill|review|guard)\b`)

// mentionedIn is for a command whose files cannot all be told. It returns a reason if the text names the guard's files,
// or has one of the further words.
func (p *protected) mentionedIn(text string, words ...string) string {
	words = append(words, "disableAllHooks", ".claude/settings", ".codex/config.toml", ".codex/hooks.json", "state/agentlog")
	for _, e := range p.entries {
		if e.kind == policyFile {
			words = append(words, filepath.Base(e.path))
		} else if e.kind != transcripts && e.kind != programFile {
			words = append(words, e.path)
		}
	}
	if steering := steeringInCode.FindString(text); steering != "" {
		words = []string{steering}
	}
	if i := slices.IndexFunc(words, func(word string) bool { return strings.Contains(text, word) }); i >= 0 {
		return fmt.Sprintf("It mentions %q, and what it changes cannot be told. Only a person may allow a change to the guard.", words[i])
	}
	return ""
}
