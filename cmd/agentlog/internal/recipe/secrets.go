package recipe

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog/postgres"
	"github.com/agentlog/agentlog/internal/credential"
)

// minKeySize is the length below which a key is not masked. Local servers take placeholder keys that are ordinary
// words.
const minKeySize = 8

// EnvironmentKeys returns the credentials in the environment, which include the keys of all models.
func EnvironmentKeys() []string { return credential.InEnvironment(os.Environ()) }

func keysIn(variables ...string) (keys []string) {
	for _, name := range variables {
		if key := strings.TrimSpace(os.Getenv(name)); len(key) >= minKeySize {
			keys = append(keys, key)
		}
	}
	return keys
}

var variable = regexp.MustCompile(`\$\{(\w+)\}`)

// SecretValues returns the values to mask for this agent, as far as the environment has them.
func (r *Recipe) SecretValues() []string {
	secrets := append(EnvironmentKeys(),
		keysIn(r.KeyEnv, cmp.Or(r.Fallback, &r.Endpoint).KeyEnv, cmp.Or(r.Reviewer, &r.Endpoint).KeyEnv)...)
	secrets = slices.Concat(secrets, r.extraSecrets, credentials(r.Env))
	for _, role := range r.roles {
		secrets = append(secrets, keysIn(role.KeyEnv)...)
	}
	for _, name := range r.Secrets {
		secrets = append(secrets, os.Getenv(name))
	}
	for _, server := range r.MCP {
		secrets = slices.Concat(secrets, credentials(server.Headers), credentials(server.Env), urlCredentials(server.URL))
	}
	for _, text := range r.commandsAndPrompts() {
		secrets = append(secrets, credential.InText(text)...)
	}
	return slices.DeleteFunc(secrets, func(secret string) bool { return secret == "" })
}

// commandsAndPrompts returns the texts into which people paste a token or a database's URL, which would otherwise be
// recorded.
func (r *Recipe) commandsAndPrompts() []string {
	texts := []string{r.Prompt, r.GoalCheck, r.Recheck, r.ProgressCheck, r.Team.Smoke}
	for _, role := range r.roles {
		texts = append(texts, role.Prompt)
	}
	for _, server := range r.MCP {
		texts = slices.Concat(texts, server.Command, slices.Collect(maps.Values(server.Env)))
		for i := 1; i < len(server.Command); i++ {
			if option := server.Command[i-1]; strings.HasPrefix(option, "--") && !strings.HasPrefix(server.Command[i], "-") {
				texts = append(texts, option+"="+server.Command[i])
			}
		}
	}
	return append(texts, slices.Collect(maps.Values(r.Env))...)
}

// WorkspaceSecrets returns the values in the workspace's credential files, for a command that does not open the
// workspace.
func (r *Recipe) WorkspaceSecrets() []string {
	return credential.InFiles(credential.FilesIn(r.Workspace))
}

// AddSecrets adds values to mask that the agent file does not know of.
func (r *Recipe) AddSecrets(secrets ...string) { r.extraSecrets = append(r.extraSecrets, secrets...) }

// DatabaseSecrets returns what to mask of a database's URL: the password, and the whole URL if it has one. It leaves
// out a password that is a common word of the URL, which would be masked everywhere.
func DatabaseSecrets(text string) []string {
	secrets := append(urlCredentials(text), keysIn("PGPASSWORD")...)
	if u, err := url.Parse(text); err == nil {
		if _, has := u.User.Password(); has || u.Query().Has("password") {
			secrets = append(secrets, text)
		}
	}
	return slices.DeleteFunc(secrets, func(secret string) bool {
		return secret == "password" || strings.Contains(postgres.Redact(text), secret)
	})
}

// credentials returns the values that look secret by their own name, or by the name of a variable that they use.
func credentials(values map[string]string) (secrets []string) {
	for name, value := range values {
		uses := variable.FindAllStringSubmatch(value, -1)
		for _, use := range uses {
			if credential.MayBeName(name + use[1]) {
				secrets = append(secrets, keysIn(use[1])...)
			}
		}
		if key := value[strings.LastIndex(value, " ")+1:]; len(uses) == 0 && credential.MayBeName(name) && len(key) >= minKeySize {
			secrets = append(secrets, key) // A scheme such as Bearer is not part of the secret.
		}
	}
	return secrets
}

func urlCredentials(text string) []string {
	u, err := url.Parse(text)
	if err != nil {
		return nil
	}
	values := map[string]string{}
	values["password"], _ = u.User.Password()
	for name := range u.Query() {
		values[name] = u.Query().Get(name)
	}
	return credentials(values)
}

func (b *Built) addSecrets(r *Recipe) error {
	for i, name := range r.Secrets {
		if _, set := os.LookupEnv(name); !set {
			// The name is not quoted, since it may be the secret itself.
			return fmt.Errorf("secrets: entry %d must name an environment variable that is set", i+1)
		}
	}
	b.Secrets = r.SecretValues()
	return nil
}
