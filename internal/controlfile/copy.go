package controlfile

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/agentlog/agentlog/internal/atomicfile"
	"github.com/agentlog/agentlog/internal/procmark"
	"github.com/agentlog/agentlog/internal/procs"
	"github.com/agentlog/agentlog/internal/sorting"
)

// savedCopy is a file's content from before one command. It is named TIME.PID.CALL, after the runtime's process and
// the command's call, so that the names sort by age.
type savedCopy struct {
	path string
	of   string
}

func save(folder, file, call string, content []byte) (savedCopy, error) {
	name := fmt.Sprintf("%020d.%d.%s", time.Now().UnixNano(), os.Getpid(), call)
	saved := savedCopy{filepath.Join(folder, name), file}
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return saved, err
	}
	return saved, atomicfile.Write(saved.path, content) // half of a copy would look like a change
}

// copiesOf returns the copies of a file, the oldest first.
func copiesOf(file string) (copies []savedCopy) {
	for _, folder := range foldersOf(file) {
		entries, _ := os.ReadDir(folder) // mostly there is no such folder
		for _, entry := range entries {
			if !strings.HasPrefix(entry.Name(), ".") {
				copies = append(copies, savedCopy{filepath.Join(folder, entry.Name()), file})
			}
		}
	}
	sorting.Func(copies, func(a, b savedCopy) int { return strings.Compare(filepath.Base(a.path), filepath.Base(b.path)) })
	return copies
}

// differs reports whether the file has changed since the copy was made. It reports false if the copy is gone.
func (c savedCopy) differs() bool {
	saved, err := os.ReadFile(c.path)
	return err == nil && !bytes.Equal(saved, read(c.of))
}

// inUse reports whether the command is still running, or its runtime may be about to start it.
func (c savedCopy) inUse() bool {
	const timeToStart = 10 * time.Second
	parts := strings.SplitN(filepath.Base(c.path), ".", 3)
	if len(parts) < 3 {
		return false
	}
	savedAt, _ := strconv.ParseInt(parts[0], 10, 64)
	pid, _ := strconv.Atoi(parts[1])
	starting := time.Since(time.Unix(0, savedAt)) < timeToStart && slices.Contains(procs.All(), pid)
	return starting || procmark.Running(parts[2]) != 0
}
