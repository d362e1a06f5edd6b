package agentfile

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/agentlog/agentlog/internal/atomicfile"
	"github.com/agentlog/agentlog/internal/userdir"
)

// signed reports whether signature is this user's signature of a session's data.
func signed(session string, data []byte, signature string) bool {
	want, err := sign(session, data, false)
	return err == nil && hmac.Equal([]byte(want), []byte(signature))
}

// sign returns the HMAC of a session's data under this user's key. If makeKey is set, it creates a key that is missing.
func sign(session string, data []byte, makeKey bool) (string, error) {
	path, err := keyPath()
	if err != nil {
		return "", err
	}
	key, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) && makeKey {
		key, err = newKey(path)
	}
	if err == nil && len(key) == 0 {
		err = fmt.Errorf("%s is empty", path)
	}
	if err != nil {
		return "", err
	}
	mac := hmac.New(sha256.New, key)
	mac.Write(append([]byte(session+"\n"), data...))
	return hex.EncodeToString(mac.Sum(nil)), nil
}

// keyPath returns the path of this user's signing key.
func keyPath() (string, error) {
	dir, err := userdir.Config()
	return filepath.Join(dir, "signing-key"), err
}

// newKey creates the signing key and returns it. The file never replaces an existing one, so that two concurrent first
// runs end up with the same key.
func newKey(path string) ([]byte, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	temp, err := atomicfile.Create(path)
	if err != nil {
		return nil, err
	}
	defer temp.Discard()
	if _, err := temp.WriteString(rand.Text() + rand.Text()); err != nil {
		return nil, err
	}
	if err := temp.Publish(); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return os.ReadFile(path)
}
