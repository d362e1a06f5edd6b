package storage

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/agentlog/agentlog/internal/storage/filemeta"
)

// An erasure puts a new file in the place of one that is in use, and the log must not seem to have been copied. So the
// new file has a cache entry by which it inherits the old one's identity. The entry names the very file that it was
// written for, so a copy of that file inherits nothing.

// InheritedIdentity is the name of that entry. Its session is the [CopyMarkID] of all sessions.
const InheritedIdentity = "inherited"

// Inheritance returns the value of the entry that gives this file an identity.
func (l Location) Inheritance(identity string) []byte {
	return []byte(filemeta.Identity(l.Path) + "\n" + identity)
}

// IdentityWith implements eventlog.Upkeep.Identity for a log whose cache is read by cacheGet.
func (l Location) IdentityWith(ctx context.Context, cacheGet func(ctx context.Context, name, session string) ([]byte, error)) (string, error) {
	const maxTries = 8
	for range maxTries {
		own := filemeta.Identity(l.Path)
		entry, err := cacheGet(ctx, InheritedIdentity, CopyMarkID(""))
		if err != nil && !errors.Is(err, ErrDamaged) { // a damaged cache is only a miss
			return "", err
		}
		if filemeta.Identity(l.Path) != own { // the entry may be the other file's
			continue
		}
		if inherited, isFor := strings.CutPrefix(string(entry), own+"\n"); isFor {
			return inherited, nil
		}
		return own, nil
	}
	return "", fmt.Errorf("%s: %w: the file keeps being replaced", l.Name, ErrBusy)
}
