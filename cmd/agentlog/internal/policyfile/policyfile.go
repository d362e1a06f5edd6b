package policyfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/fixtures/policies"
	"github.com/agentlog/agentlog/runtime/policy"
)

// prefix begins the reference to a built-in policy. Any other reference is a path.
const prefix = "builtin:"

// Names returns the names of the built-in policies, in order.
func Names() (names []string) {
	files, _ := fs.Glob(policies.Files, "*.yaml") // The pattern is well formed.
	for _, file := range files {
		names = append(names, strings.TrimSuffix(file, ".yaml"))
	}
	return names
}

// Text returns the source of a built-in policy, with its comments. It takes a name or a reference.
func Text(name string) (string, error) {
	name = strings.TrimPrefix(name, prefix)
	text, err := policies.Files.ReadFile(name + ".yaml")
	if err != nil {
		return "", fmt.Errorf("there is no built-in policy %.80q; there are %s", name, strings.Join(Names(), ", "))
	}
	return string(text), nil
}

// IsBuiltIn reports whether a reference is to a built-in policy.
func IsBuiltIn(ref string) bool { return strings.HasPrefix(ref, prefix) }

// Resolve returns the reference for a name. A relative path starts at dir, and an empty name stays empty.
// A name that is both a file's and a built-in policy's is refused, since an agent may have made that file.
func Resolve(name, dir string) (ref string, err error) {
	if name == "" || IsBuiltIn(name) || filepath.IsAbs(name) {
		return name, nil
	}
	path := name // Joining to nothing would clean it, and turn ./NAME into NAME.
	if dir != "" {
		path = filepath.Join(dir, name)
	}
	if !slices.Contains(Names(), name) {
		return path, nil
	}
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		return "", fmt.Errorf("%s is both a file and a built-in policy; say ./%[1]s for the file, or %s%[1]s", name, prefix)
	}
	return prefix + name, nil
}

// Read reads the policy that a reference points to.
func Read(ref string) (*policy.Policy, error) {
	if IsBuiltIn(ref) {
		text, err := Text(ref)
		if err != nil {
			return nil, err
		}
		return policy.Parse([]byte(text))
	}
	p, err := policy.Load(ref)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w; the built-in policies are %s", err, strings.Join(Names(), ", "))
	}
	return p, err
}

// Load reads the policy that a flag names.
func Load(name string) (*policy.Policy, error) {
	ref, err := Resolve(name, "")
	if err != nil {
		return nil, err
	}
	return Read(ref)
}

// Reusable returns a reference by which the policy can be read again, from any folder. It returns "" for a pipe or a
// descriptor, which would hold something else next time.
func Reusable(ref string) string {
	if IsBuiltIn(ref) {
		return ref
	}
	path, err := filepath.Abs(ref)
	if err != nil || path == "/dev/stdin" || strings.HasPrefix(path, "/dev/fd/") || strings.HasPrefix(path, "/proc/") {
		return ""
	}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	return path
}

// IsGone reports whether a file no longer exists, or this release no longer has a built-in policy.
func IsGone(ref string) bool {
	if IsBuiltIn(ref) {
		_, err := Text(ref)
		return err != nil
	}
	_, err := os.Stat(ref)
	return errors.Is(err, fs.ErrNotExist)
}
