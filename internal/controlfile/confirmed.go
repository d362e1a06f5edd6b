package controlfile

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/agentlog/agentlog/internal/atomicfile"
)

// confirmedCopy is the name of a file beside the other copies, which holds the content that a person last confirmed.
//
// A guard's policy needs one. Another program runs the agent's commands there, so nobody can tell whether one of them
// was running when the file changed. [Check] ignores this copy, so that a person can backtest an edit before accepting it.
const confirmedCopy = ".confirmed"

// Confirm records that a person has chosen this content for a file.
func Confirm(file string, content []byte) error {
	folders := foldersOf(file)
	if len(folders) == 0 {
		return errors.New("there is no home folder in which to keep a copy of " + file)
	}
	for _, folder := range folders {
		if err := os.MkdirAll(folder, 0o700); err != nil {
			return err
		}
		if err := atomicfile.Write(filepath.Join(folder, confirmedCopy), content); err != nil {
			return err
		}
	}
	return nil
}

// Unconfirm removes the copy that [Confirm] made.
func Unconfirm(file string) {
	for _, folder := range foldersOf(file) {
		_ = os.Remove(filepath.Join(folder, confirmedCopy)) // one that stays is replaced by the next Confirm
	}
}

// Confirmed returns the content that a person last confirmed for a file, or its present content if nobody has. If the
// two differ, edited is the present content, and is empty but not nil if the file has gone.
func Confirmed(file string) (confirmed, edited []byte, err error) {
	now := read(file)
	for _, folder := range foldersOf(file) {
		switch confirmed, err := os.ReadFile(filepath.Join(folder, confirmedCopy)); {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil || bytes.Equal(confirmed, now):
			return confirmed, nil, err
		default:
			return confirmed, append([]byte{}, now...), nil
		}
	}
	if now == nil {
		_, err = os.Stat(file)
	}
	return now, nil, err
}

// CheckConfirmed returns a [*ChangedError] if the file is not what a person last confirmed.
func CheckConfirmed(file string) error {
	if confirmed, edited, _ := Confirmed(file); edited != nil {
		return &ChangedError{Path: file, Before: confirmed, After: edited}
	}
	return nil
}
