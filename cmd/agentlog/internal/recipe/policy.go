package recipe

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/policyfile"
	"github.com/agentlog/agentlog/runtime/policy"
)

// addPolicy gives the agent the policy that a flag or the agent file names. If none does, a resumed session reads the
// policy file that it recorded. If that file is unknown or gone, the session keeps the policy that it last had.
// Otherwise the agent gets the shipped policy.
func (b *Built) addPolicy(r *Recipe) (err error) {
	switch {
	case r.Policy != "":
		r.PolicyFile = policyfile.Reusable(r.Policy)
		b.Agent.Policy, err = policyfile.Read(r.Policy)
	case r.PolicyFile != "" && !policyfile.IsGone(r.PolicyFile):
		b.Agent.Policy, err = policyfile.Read(r.PolicyFile)
	case r.lastPolicy != "":
		b.Agent.Policy, err = policy.Parse([]byte(r.lastPolicy))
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
	ref, err := policyfile.Resolve(role.Policy, r.dir)
	switch {
	case err != nil:
		return err
	case ref != "":
		role.PolicyFile = policyfile.Reusable(ref)
	case role.PolicyFile == "" || policyfile.IsGone(role.PolicyFile):
		return nil
	default:
		ref = role.PolicyFile
	}
	rules, err := policyfile.Read(ref)
	if err != nil {
		return err
	}
	role.Rules = rules.String()
	r.ProtectPolicy(ref)
	return nil
}

// MissingPolicyFile returns the recorded policy file if it would be read but no longer exists, and otherwise "".
func (r *Recipe) MissingPolicyFile() string {
	if r.Policy == "" && r.PolicyFile != "" && policyfile.IsGone(r.PolicyFile) {
		return r.PolicyFile
	}
	return ""
}

// PolicyUnknown reports whether a session goes on under a policy whose file it has not recorded.
func (r *Recipe) PolicyUnknown() bool {
	return r.Policy == "" && r.PolicyFile == "" && r.PolicyDigest != ""
}

// ProtectPolicy keeps the agent's tools from a policy, if that is a file.
func (r *Recipe) ProtectPolicy(ref string) {
	if path, err := filepath.Abs(ref); ref != "" && !policyfile.IsBuiltIn(ref) && err == nil {
		r.ProtectFile(path)
	}
}
