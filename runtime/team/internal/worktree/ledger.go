package worktree

import (
	"crypto/sha256"
	"encoding/gob"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// leftInCheckout returns the uncommitted files that a team of the first release left in the user's checkout, and that
// nobody has touched since. Such a team worked in the checkout itself, and kept a ledger of its own files.
func (p *project) leftInCheckout() map[string]bool {
	f, err := os.Open(filepath.Join(p.gitDir, "agentlog", fmt.Sprintf("ledger-%.6x", sha256.Sum256([]byte(p.prefix)))))
	if err != nil {
		return nil
	}
	defer f.Close()
	var ledger struct {
		Paths map[string]struct{ Owner, Stamp string }
	}
	if gob.NewDecoder(io.LimitReader(f, maxGitOutput)).Decode(&ledger) != nil {
		return nil // every file is then the user's, which is the safe mistake
	}
	left := map[string]bool{}
	for path, entry := range ledger.Paths {
		stamp := "gone"
		if info, err := os.Lstat(under(p.top, path)); err == nil {
			stamp = fmt.Sprint(info.Size(), info.ModTime().UnixNano(), info.Mode())
		}
		left[path] = entry.Owner == "team" && entry.Stamp == stamp
	}
	return left
}
