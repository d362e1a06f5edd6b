package setup

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/agentlog/agentlog/internal/atomicfile"
	"github.com/agentlog/agentlog/internal/clients"
	"github.com/agentlog/agentlog/internal/controlfile"
	"github.com/agentlog/agentlog/internal/realpath"
)

// Change is an edit of a settings file that has been worked out, and not yet made.
type Change struct {
	File          string
	Before, After []byte

	target  Target
	existed bool
	// record is the one to keep after the change. It is nil if the guard is removed.
	record *record
	// oldPolicy is the policy that was installed before, if any.
	oldPolicy string
	// removeFile and removeFolder are set if only the guard needed the file, or its folder.
	removeFile, removeFolder bool
}

// Changes reports whether the file would be different.
func (c *Change) Changes() bool { return !bytes.Equal(c.Before, c.After) }

// begin reads the target's settings. A file that does not exist counts as an empty one.
func (t Target) begin() (c *Change, s *settings, err error) {
	c = &Change{target: t, oldPolicy: t.record().Policy}
	if c.File, err = t.File(); err != nil {
		return nil, nil, err
	}
	c.Before, err = readFile(c.File)
	if c.existed = err == nil; err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, err
	}
	if s, err = parseSettings(t.Client, c.Before); err != nil {
		return nil, nil, fmt.Errorf("%s cannot be used: %w", c.File, err)
	}
	return c, s, nil
}

// Hook returns the hook that the target's settings have, or the zero Hook.
func (t Target) Hook() Hook {
	if _, s, err := t.begin(); err == nil {
		if handlers := s.ours(); len(handlers) > 0 {
			return handlers[0].Hook
		}
	}
	return Hook{}
}

// Install works out how to add the hook to the target's settings, in the place of any earlier one.
func (t Target) Install(h Hook) (*Change, error) {
	if t.Project != "" && t.isUsers() {
		return nil, fmt.Errorf("the settings in %s are those of all your projects, so a guard there would not be for one alone", t.Project)
	}
	if t.Client == clients.Codex && runtime.GOOS == "windows" {
		return nil, errors.New("the hook's command needs a Unix shell, which Codex does not use on Windows; run both in WSL")
	}
	c, s, err := t.begin()
	if err != nil {
		return nil, err
	}
	if _, err := os.Readlink(c.File); err == nil && !c.existed {
		return nil, fmt.Errorf("%s is a link to a file that does not exist; make that file, or remove the link", c.File)
	}
	r, err := t.withoutHook(c, *s)
	if err != nil {
		return nil, err
	}
	if err := s.install(t.Client, h); err != nil {
		return nil, err
	}
	if c.After = s.bytes(); c.Changes() || r.Time.IsZero() {
		r.Time = time.Now()
	}
	r.Policy, r.After, c.record = h.Policy, digest(c.After), &r
	return c, nil
}

// withoutHook returns a record of what the settings would be without the hook. If nothing has changed them since an
// installation, that is what they were before it. s is a copy, since it is edited.
func (t Target) withoutHook(c *Change, s settings) (record, error) {
	r := t.record()
	switch {
	case len(s.ours()) == 0:
		_, err := os.Lstat(filepath.Dir(c.File))
		return record{Before: c.Before, MadeFile: !c.existed, MadeFolder: err != nil}, nil
	case r.After == digest(c.Before):
		return r, nil
	}
	err := s.uninstall()
	r.Before, r.MadeFile = s.bytes(), r.MadeFile && err == nil && len(s.root.items) == 0
	return r, err
}

// Uninstall works out how to take the hook out of the target's settings.
func (t Target) Uninstall() (*Change, error) {
	c, s, err := t.begin()
	if err != nil {
		return nil, err
	}
	r, err := t.withoutHook(c, *s)
	_, notLink := os.Readlink(c.File)
	c.After, c.removeFile, c.removeFolder = r.Before, r.MadeFile && notLink != nil, r.MadeFolder
	return c, err
}

// Apply makes the change. policy is the text of the policy that a person has chosen by installing it, if that is a file.
func (c *Change) Apply(policy []byte) error {
	// The hook may run as soon as the settings name it, so what it needs comes first.
	if c.record != nil && filepath.IsAbs(c.record.Policy) {
		if err := controlfile.Confirm(c.record.Policy, policy); err != nil {
			return err
		}
		controlfile.Remember(c.record.Policy)
	}
	if c.Changes() {
		if err := c.write(); err != nil {
			return err
		}
	}
	err := c.target.keep(c.record)
	if filepath.IsAbs(c.oldPolicy) && !policyInUse(c.oldPolicy) {
		controlfile.Unconfirm(c.oldPolicy)
	}
	return err
}

// write replaces the file that the settings' path leads to, and keeps its mode.
func (c *Change) write() error {
	path := realpath.Of(c.File)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := atomicfile.Create(path)
	if err != nil {
		return err
	}
	defer file.Discard()
	if info, err := os.Stat(path); err == nil {
		if err := file.Chmod(info.Mode().Perm()); err != nil {
			return err
		}
	}
	if _, err := file.Write(c.After); err != nil {
		return err
	}
	// A running client writes its settings too, and a backtest may have taken seconds since they were read.
	if now, _ := readFile(path); !bytes.Equal(now, c.Before) {
		return fmt.Errorf("%s has just been changed by another program, so it is left alone; try again", c.File)
	}
	if !c.removeFile {
		return file.Replace()
	}
	file.Discard()
	if err = os.Remove(path); c.removeFolder {
		_ = os.Remove(filepath.Dir(path)) // It stays if the client has put anything else in it.
	}
	return err
}
