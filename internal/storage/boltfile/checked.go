package boltfile

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"

	"github.com/agentlog/agentlog/internal/storage/filemeta"
)

// checkWritable takes time in proportion to the file, which a process that makes one append cannot afford. So a writer
// that closes a large file notes the state that it leaves, in an extended attribute, and the next one skips the check
// if the file is still in just that state. The writer had checked the file itself, or found such a note, and has
// written the freelist from memory since. Damage to any other page is left to [Pages].

// minNotedPages is the size, 8 MiB, below which the check takes about as long as the note.
const minNotedPages = 2048

// closedState returns a digest of a large file's last commit, its freelist and when it was last written. It returns nil
// for a small or damaged file.
func closedState(file *os.File) []byte {
	m, torn, err := newestMeta(file)
	if err != nil || torn || m.pages < minNotedPages {
		return nil
	}
	info, statErr := file.Stat()
	_, freelist, err := pageFile{file, m.pages}.freelist(m.freelist)
	if err != nil || statErr != nil {
		return nil
	}
	sum := sha256.Sum256(fmt.Append(freelist, m, info.Size(), info.ModTime().UnixNano()))
	return sum[:8]
}

// checkUnlessNoted is checkWritable for a file whose lock is held. It removes the note, so that after a crash the file
// is checked again.
func checkUnlessNoted(file *os.File) error {
	if note := filemeta.TakeClosedState(file); note != nil && bytes.Equal(note, closedState(file)) {
		return nil
	}
	return checkWritable(file)
}
