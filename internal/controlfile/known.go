package controlfile

import (
	"os"
	"path/filepath"
	"sync"

	"github.com/agentlog/agentlog/internal/atomicfile"
	"github.com/agentlog/agentlog/internal/userdir"
)

// pathNote is the name of a file beside the copies, which holds the path of the original.
const pathNote = ".path"

// inUse has the absolute paths of the files that this process has taken limits from, or has been told of.
var inUse sync.Map

func use(file string) {
	if path, err := filepath.Abs(file); err == nil {
		inUse.Store(path, true)
	}
}

// InUse returns the policy and agent files that this process has read or been told of.
func InUse() (files []string) {
	for path := range inUse.Range {
		files = append(files, path.(string))
	}
	return files
}

// Remember records that files set some agent's limits, so that other agents that work nearby cannot change them either.
// If the state folder cannot be written, only this process knows.
func Remember(files ...string) {
	for _, file := range files {
		use(file)
		path, _ := filepath.Abs(file) // without a current folder, there are no folders either
		for _, folder := range foldersOf(file) {
			note := filepath.Join(folder, pathNote)
			if _, err := os.Stat(note); err != nil && os.MkdirAll(folder, 0o700) == nil {
				_ = atomicfile.Write(note, []byte(path))
			}
		}
	}
}

// Recall adds to [InUse] the files that any process has remembered, if they still exist and near accepts them.
func Recall(near func(path string) bool) {
	state, err := userdir.State()
	if err != nil {
		return
	}
	notes, _ := os.ReadDir(filepath.Join(state, watchedFolder))
	for _, folder := range notes {
		path := string(read(filepath.Join(state, watchedFolder, folder.Name(), pathNote)))
		if _, err := os.Stat(path); err == nil && near(path) {
			use(path)
		}
	}
}
