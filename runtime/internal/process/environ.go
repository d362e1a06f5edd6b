package process

import (
	"slices"
	"strings"

	"github.com/agentlog/agentlog/internal/credential"
	"github.com/agentlog/agentlog/internal/lru"
	"github.com/agentlog/agentlog/internal/spelling"
)

// minEmbedded keeps a placeholder key, such as "x" for a local model, from taking PATH with it.
const minEmbedded = 8

// judged caches the answers of holdsCredential, since working them out takes longer than starting a process.
var judged = lru.New[string, bool](1024)

func holdsCredential(variable string) bool {
	holds, known := judged.Get(variable)
	if !known {
		name, value, _ := strings.Cut(variable, "=")
		holds = credential.Holds(name, value)
		judged.Add(variable, holds)
	}
	return holds
}

// withoutCredentials leaves out the variables that hold a credential, or one of the secrets.
func withoutCredentials(environ, secrets []string) []string {
	embedded := spelling.New(slices.DeleteFunc(slices.Clone(secrets), func(secret string) bool { return len(secret) < minEmbedded })...)
	gitLacksOne := false
	environ = slices.DeleteFunc(environ, func(variable string) bool {
		name, value, _ := strings.Cut(variable, "=")
		withheld := holdsCredential(variable) || value != "" && slices.Contains(secrets, value) || embedded.In(value)
		gitLacksOne = gitLacksOne || withheld && strings.HasPrefix(name, "GIT_CONFIG_")
		return withheld
	})
	// Git does not start if one of the settings that this variable counts is missing.
	return slices.DeleteFunc(environ, func(variable string) bool {
		return gitLacksOne && strings.HasPrefix(variable, "GIT_CONFIG_COUNT=")
	})
}
