// Package controlfile keeps an agent from setting its own limits by editing its policy or its agent file.
//
// A file inside the workspace cannot be kept from a command. So before each command, the file's content is saved in the
// user's state folder, which a confined command cannot reach. The copy is removed once the command has ended with the
// file unchanged. While there is a copy that differs from the file, the file is refused until a person accepts it.
package controlfile

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"mvdan.cc/sh/v3/syntax"

	"github.com/agentlog/agentlog/internal/peek"
	"github.com/agentlog/agentlog/internal/procmark"
	"github.com/agentlog/agentlog/internal/userdir"
)

const (
	// maxSize is above that of any policy or agent file.
	maxSize = 2 << 20
	// watchedFolder, in the state folder, has a folder for each file.
	watchedFolder = "watched"
)

// ChangedError says that a file has changed while an agent's command ran.
type ChangedError struct {
	Path string
	// Before is what the file held before that command, and After what it holds now.
	Before, After []byte
}

func (e *ChangedError) Error() string {
	quoted, _ := syntax.Quote(e.Path, syntax.LangBash) // it fails only on a zero byte, which no path has
	return fmt.Sprintf("%s changed while an agent's command was running, so it is not used until a person has looked at it: "+
		"`agentlog review %s` shows the change, and can accept or undo it", filepath.Base(e.Path), quoted)
}

// Watch saves the files before a call's command starts. Call ended after the command: it returns the files that have
// changed. If this process dies first, the copies stay, so a change is still noticed.
func Watch(files []string, call string) (ended func() (changed []string), err error) {
	var copies []savedCopy
	for _, file := range files {
		content := read(file)
		for _, folder := range foldersOf(file) {
			saved, saveErr := save(folder, file, call, content)
			if err = errors.Join(err, saveErr); saveErr == nil {
				copies = append(copies, saved)
			}
		}
	}
	return func() (changed []string) {
		mayGoOn := len(copies) > 0 && procmark.Running(call) != 0 // a process that has detached itself may outlive the command
		for _, saved := range copies {
			if saved.differs() {
				changed = append(changed, saved.of)
			} else if !mayGoOn {
				_ = os.Remove(saved.path) // Check removes one that is left
			}
		}
		return slices.Compact(changed)
	}, err
}

// Note tells the model that it has changed a file.
func Note(file string) string {
	return filepath.Base(file) + " has changed. It sets an agent's limits, so the change is not used until a person accepts it with agentlog review."
}

// Check returns a [*ChangedError] if the file is not what it was before some command.
// The file counts as [InUse] from then on.
func Check(file string) error {
	use(file)
	copies := copiesOf(file)
	if len(copies) == 0 {
		return nil
	}
	// The first copy is the last content that a person chose. Later ones may hold what a command wrote.
	if before, err := os.ReadFile(copies[0].path); err == nil {
		if after := read(file); !bytes.Equal(before, after) {
			return &ChangedError{Path: file, Before: before, After: after}
		}
	}
	for _, saved := range copies {
		if saved.differs() || !saved.inUse() {
			_ = os.Remove(saved.path) // if it stays, it is looked at again
		}
	}
	return nil
}

// Accept records that a person has chosen the file's new content.
func (e *ChangedError) Accept() error { return settle(e.Path, e.After) }

// Undo gives the file its earlier content.
func (e *ChangedError) Undo() error {
	// The file is replaced and not written to, since the command may have made it a link to some other file.
	if err := os.Remove(e.Path); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	if err := os.WriteFile(e.Path, e.Before, 0o644); err != nil { // the copy stays, so this can be tried again
		return err
	}
	return settle(e.Path, e.Before)
}

func settle(file string, chosen []byte) (err error) {
	if confirmed, edited, _ := Confirmed(file); edited != nil && !bytes.Equal(confirmed, chosen) {
		err = Confirm(file, chosen)
	}
	for _, saved := range copiesOf(file) {
		if saved.inUse() { // it must still show what that command does from now on
			err = errors.Join(err, os.WriteFile(saved.path, chosen, 0o600))
		} else {
			err = errors.Join(err, os.Remove(saved.path))
		}
	}
	return err
}

// foldersOf returns where the copies of a file are kept: under its path as it is given, and under its real path. A
// command could change where a link leads, and a person may name the file either way.
func foldersOf(file string) (folders []string) {
	state, err := userdir.State()
	if err != nil {
		return nil
	}
	file, _ = filepath.Abs(file) // without a current folder, the file cannot be read either
	paths := []string{file}
	if resolved, err := filepath.EvalSymlinks(file); err == nil && resolved != file {
		paths = append(paths, resolved)
	}
	for _, path := range paths {
		folders = append(folders, filepath.Join(state, watchedFolder, fmt.Sprintf("%.16x", sha256.Sum256([]byte(path)))))
	}
	return folders
}

// read returns a file's content, or nothing if it is missing or is not a regular file.
func read(file string) []byte { return peek.File(file, maxSize) }
