package recipe

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/agentlog/agentlog/runtime/policy"
)

// addPolicy gives the agent the policy that is named now. A session that goes on with none named follows the file that it has
// recorded, or the shipped policy if it had that. If its file is unknown or gone, it keeps what the file last said.
func (b *Built) addPolicy(r *Recipe) (err error) {
	switch {
	case r.Policy != "":
		r.PolicyFile = fileToReadAgain(r.Policy)
		b.Agent.Policy, err = policy.Load(r.Policy)
	case r.PolicyFile != "" && !isGone(r.PolicyFile):
		b.Agent.Policy, err = policy.Load(r.PolicyFile)
	case r.followed != "":
		b.Agent.Policy, err = policy.Parse([]byte(r.followed))
	case r.IsTeam:
		b.Agent.Policy, err = teamPolicy()
		return err
	default:
		b.Agent.Policy = policy.MustParse(policy.Shipped())
		return nil
	}
	if r.PolicyDigest = ""; err == nil && r.PolicyFile == "" {
		r.PolicyDigest = fmt.Sprintf("%x", sha256.Sum256([]byte(b.Agent.Policy.String())))
	}
	return err
}

// readPolicy reads a role's policy file, if it has one. The recipe keeps the text, in case the file is gone later.
func (r *Recipe) readPolicy(role *Role) error {
	path := role.Policy
	switch {
	case path != "":
		if !filepath.IsAbs(path) {
			path = filepath.Join(r.dir, path)
		}
		role.PolicyFile = fileToReadAgain(path)
	case role.PolicyFile == "" || isGone(role.PolicyFile):
		return nil
	default:
		path = role.PolicyFile
	}
	rules, err := policy.Load(path)
	if err != nil {
		return err
	}
	role.Rules = rules.String()
	r.Guard(path)
	return nil
}

// GonePolicy is the recorded policy file if that is to be read and no longer exists, and is otherwise empty.
func (r *Recipe) GonePolicy() string {
	if r.Policy == "" && r.PolicyFile != "" && isGone(r.PolicyFile) {
		return r.PolicyFile
	}
	return ""
}

// PolicyUnknown reports whether a session goes on under a policy whose file it has not recorded.
func (r *Recipe) PolicyUnknown() bool {
	return r.Policy == "" && r.PolicyFile == "" && r.PolicyDigest != ""
}

// fileToReadAgain makes a path absolute. It is empty for a pipe or a descriptor, which would be something else next time.
func fileToReadAgain(path string) string {
	path, err := filepath.Abs(path)
	if err != nil || path == "/dev/stdin" || strings.HasPrefix(path, "/dev/fd/") || strings.HasPrefix(path, "/proc/") {
		return ""
	}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	return path
}

func isGone(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}
