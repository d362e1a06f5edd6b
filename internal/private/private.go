// Package private keeps files readable only by their owner, as anything that quotes a session should be.
package private

import (
	"errors"
	"fmt"
	"os"
	"runtime"
)

// Restrict removes the permissions of everyone but the owner from an open file. It leaves a terminal, a pipe or a
// device as it is.
func Restrict(file *os.File) error {
	const others = 0o077
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Mode()&others == 0 || runtime.GOOS == "windows" {
		return err
	}
	if err := file.Chmod(info.Mode().Perm() &^ others); err != nil {
		return fmt.Errorf("other users could read it: %w", err)
	}
	return nil
}

// WriteFile is [os.WriteFile] with the mode 0600, also for a file that exists. It writes in place, so the path may be a
// link, a pipe or /dev/stdout. A file that cannot be restricted keeps its content.
func WriteFile(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(overwrite(file, data), file.Close())
}

func overwrite(file *os.File, data []byte) error {
	info, err := file.Stat()
	if err == nil {
		err = Restrict(file)
	}
	if err == nil && info.Mode().IsRegular() {
		err = file.Truncate(0)
	}
	if err == nil {
		_, err = file.Write(data)
	}
	return err
}
