package workspace

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/credential"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/internal/secret"
)

var errCredentials = errors.New("it holds credentials, and reading it needs a person's approval")

// credentialTest returns the test for credential files during one call. It takes a name from the root, with no links in it.
func (w *Workspace) credentialTest() func(name string) bool {
	hidden := w.sandbox.Hidden()
	return func(name string) bool {
		path := filepath.Join(w.realDir, name)
		opened := func(folder string) bool { return holds(folder, path) }
		return (credential.IsFile(path) || hidden(path) || w.found.isFile(path)) && !slices.ContainsFunc(w.mayRead, opened)
	}
}

func (w *Workspace) isCredential(name string) bool { return w.credentialTest()(name) }

// holdCredentials is read_file's validator. A path that is refused anyway is left to the tool, which says why.
func (w *Workspace) holdCredentials(ctx context.Context, _ runtime.Call, args readArgs) error {
	if at, err := w.locate(ctx, args.Path); err == nil && w.isCredential(at.name) {
		if _, err := w.root.Stat(at.name); err == nil {
			return runtime.Hold(display(at.name) + " holds credentials.")
		}
	}
	return nil
}

// withoutPrivateKeys masks private keys in a text. No sandbox can keep a command from a key that is in the workspace.
func withoutPrivateKeys(text string) string {
	return credential.PrivateKey.ReplaceAllLiteralString(text, eventlog.Masked)
}

// withheldNote names the variables that a command did not inherit, if the command or its failure mentions them.
func withheldNote(given []string, line, output string, failed bool) string {
	var names []string
	for _, pair := range os.Environ() {
		name, _, _ := strings.Cut(pair, "=")
		has := slices.ContainsFunc(given, func(other string) bool { return strings.HasPrefix(other, name+"=") })
		if !has && (strings.Contains(line, name) || failed && strings.Contains(output, name)) {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return ""
	}
	list := strings.Join(names, ", ")
	return "Commands inherit no credentials, so this one did not get " + list + ". A person can add env: [" + list + "] to the agent file."
}

// wholeSecrets returns the secrets that output must not be cut in the middle of, since only a whole secret is masked.
func (w *Workspace) wholeSecrets() []string { return slices.Concat(w.secrets, w.found.all()) }

// findSecrets reads the workspace's credential files, and the further files given, to learn which values to mask.
func (w *Workspace) findSecrets(more ...string) {
	files := append(credential.FilesIn(w.realDir), more...)
	w.found.add(credential.InFiles(files), files)
}

// foundSecrets are all the secrets that a workspace has come across. The runtime masks those that were known when the tools
// were made. The tools mask the rest in what they return.
type foundSecrets struct {
	mu     sync.Mutex
	values []string
	masker *secret.Masker
	files  []os.FileInfo // the credential files among those that were read
}

// maxFound bounds the work of masking, if a workspace has files full of made-up credentials.
const maxFound = 1000

func (f *foundSecrets) add(values, files []string) {
	var infos []os.FileInfo
	for _, file := range files {
		if info, err := os.Stat(file); err == nil && credential.IsFile(file) {
			infos = append(infos, info)
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.files = infos
	known := len(f.values)
	for _, value := range values {
		if len(f.values) < maxFound && !slices.Contains(f.values, value) {
			f.values = append(f.values, value)
		}
	}
	if f.masker == nil || len(f.values) > known {
		f.masker = secret.New(f.values)
	}
}

func (f *foundSecrets) all() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clip(f.values)
}

func (f *foundSecrets) mask(text string) string {
	f.mu.Lock()
	masker := f.masker
	f.mu.Unlock()
	return credential.MaskPrinted(masker.Text(text), eventlog.Masked)
}

// isFile reports whether a path is another name of a credential file: a hard link, or what a link named .env leads to.
func (f *foundSecrets) isFile(path string) bool {
	f.mu.Lock()
	files := f.files
	f.mu.Unlock()
	if len(files) == 0 {
		return false
	}
	info, err := os.Stat(path)
	return err == nil && slices.ContainsFunc(files, func(file os.FileInfo) bool { return os.SameFile(file, info) })
}
