package guard

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/agentlog/agentlog/internal/observed"
	_ "github.com/agentlog/agentlog/replay/transcript" // It sets observed.ReadTail.
)

const (
	// chunkSize is how much that is new in a transcript goes into one append. So a long past is taken in steps, and a hook
	// that runs out of time leaves less for the next.
	chunkSize = 8 << 20
	// maxUnread bounds what is read at once, which includes the turns that are read again.
	maxUnread = 512 << 20
	// checksumSize is how many bytes before a place identify the file.
	checksumSize = 256
)

// readTail reads a session's transcript from where its last hook stopped, as far as so many new bytes.
func (s *session) readTail(path string, limit int64) error {
	s.tail = tail{named: path != "", end: s.progress.Read}
	info, err := os.Stat(path)
	if path == "" || errors.Is(err, fs.ErrNotExist) { // The client writes it late, or not at all.
		return nil
	} else if err == nil && !info.Mode().IsRegular() {
		err = errors.New("it is not a regular file")
	}
	if err == nil {
		err = s.readFile(path, info.Size(), limit)
	}
	if err != nil {
		return fmt.Errorf("read the transcript %s: %w", path, err)
	}
	return nil
}

func (s *session) readFile(path string, size, limit int64) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	p := &s.progress
	start, end := max(p.From.Offset-checksumSize, 0), min(size, p.Read+limit)
	if end-start > maxUnread {
		return fmt.Errorf("one of its turns is larger than %d MiB", maxUnread>>20)
	}
	data := make([]byte, max(end-start, 0))
	if _, err := file.ReadAt(data, start); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	checksum := func(offset int64) string {
		return s.checksum(string(data[max(offset-checksumSize, 0)-start : offset-start]))
	}
	if before := p.From.Offset - start - 1; p.Checksum == "" && before >= 0 && size >= p.Read && data[before] == '\n' {
		p.Checksum = checksum(p.From.Offset) // The salt was lost, and a line still begins at that place.
	}
	if size < p.Read || p.From.Offset > 0 && checksum(p.From.Offset) != p.Checksum {
		p.startOver()
		return s.readFile(path, size, limit)
	}
	lines := data[p.From.Offset-start:]
	lines = lines[:bytes.LastIndexByte(lines, '\n')+1] // The last line may be half written.
	s.tail = tail{
		steps: observed.ReadTail(s.client, lines, p.From), end: p.From.Offset + int64(len(lines)),
		named: true, exists: true, more: end < size, checksum: checksum,
	}
	return nil
}

// readSteps reads up to size bytes of a transcript from an offset. It passes over a line that either end cuts, and finds
// nothing in a file that cannot be read, which readTail reports.
func readSteps(client, path string, offset, size int64) []observed.Step {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	lines, _ := io.ReadAll(io.NewSectionReader(file, offset, size))
	return observed.ReadTail(client, lines, observed.Place{Offset: offset})
}

// FirstFolder returns the folder in which the event's session began, or "" if its transcript does not show one that exists.
func (in *Input) FirstFolder(client string) string {
	for _, step := range readSteps(client, in.Transcript, 0, chunkSize) {
		if step.Turn != nil && step.Turn.Folder != nil && !step.Inherited {
			if _, err := os.Stat(step.Turn.Folder.Path); err != nil {
				return ""
			}
			return step.Turn.Folder.Path
		}
	}
	return ""
}
