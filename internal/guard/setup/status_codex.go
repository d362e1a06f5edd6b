package setup

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/agentlog/agentlog/internal/canonical"
	"github.com/agentlog/agentlog/internal/clients"
	"github.com/agentlog/agentlog/internal/realpath"
)

// codexConfig reads the config.toml of the user or a project. A file that cannot be read sets nothing.
func codexConfig(project string) (file string, values tomlValues) {
	folder, _ := Target{clients.Codex, project}.Folder()
	file = filepath.Join(folder, "config.toml")
	data, _ := readFile(file)
	return file, parseTOML(string(data))
}

// codexProblems finds the reasons for which Codex skips a hook in silence.
func (t Target) codexProblems(s *settings, file, project string) (problems []Problem) {
	decidingFile, config := codexConfig("")
	feature := func(values tomlValues) string {
		return cmp.Or(values[tomlKey("features", "hooks")], values[tomlKey("features", "codex_hooks")])
	}
	enabled, projectTrusted := feature(config), config[tomlKey("projects", project, "trust_level")] == "trusted"
	if ownFile, own := codexConfig(project); projectTrusted && feature(own) != "" {
		decidingFile, enabled = ownFile, feature(own)
	}
	if enabled == "false" {
		problems = append(problems, problem(Disabled, "Hooks are turned off under [features] in %s.", decidingFile))
	}
	if t.Project != "" && !projectTrusted {
		problems = append(problems, problem(Untrusted, "Codex ignores the hooks of a project that you have not trusted. "+
			"Start codex in %s, and trust the folder when it asks.", t.Project))
	}
	var untrusted, off []string
	for _, p := range s.ours() {
		state := func(name string) string {
			inRealFolder := filepath.Join(realpath.Of(filepath.Dir(file)), filepath.Base(file))
			return cmp.Or(config[tomlKey("hooks", "state", p.codexKey(inRealFolder), name)], config[tomlKey("hooks", "state", p.codexKey(file), name)])
		}
		if state("enabled") == "false" {
			off = append(off, p.event.name)
		} else if state("trusted_hash") != s.codexHash(p) {
			untrusted = append(untrusted, p.event.name)
		}
	}
	if len(off) > 0 {
		problems = append(problems, problem(Disabled, "The hook is turned off for %s. Start codex, type /hooks, and turn it on.", strings.Join(off, ", ")))
	}
	if len(untrusted) > 0 {
		problems = append(problems, problem(Untrusted, "Codex skips the hook until you trust it (%s). "+
			"Start codex, type /hooks, and trust each entry that runs agentlog guard hook.", strings.Join(untrusted, ", ")))
	}
	return problems
}

var wordStart = regexp.MustCompile(`\B[A-Z]`)

// codexEvent is the event's name as Codex spells it in its records of trust, such as pre_tool_use.
func (p placed) codexEvent() string {
	return strings.ToLower(wordStart.ReplaceAllString(p.event.name, "_$0"))
}

// codexKey is the name under which Codex records its trust in a handler of a file.
func (p placed) codexKey(file string) string {
	return fmt.Sprintf("%s:%s:%d:%d", file, p.codexEvent(), slices.Index(p.event.items, p.group), slices.Index(p.group.member("hooks").items, p.handler))
}

// codexHash is the digest of a handler's definition, to which Codex ties its trust. A test with the real Codex holds
// the two equal.
func (s *settings) codexHash(p placed) string {
	const codexDefaultTimeout = 600
	type command struct {
		Type          string `json:"type"`
		Command       string `json:"command"`
		Timeout       int    `json:"timeout"`
		Async         bool   `json:"async"`
		StatusMessage string `json:"statusMessage,omitempty"`
	}
	definition := struct {
		Event string     `json:"event_name"`
		Hooks [1]command `json:"hooks"`
	}{p.codexEvent(), [1]command{{Timeout: codexDefaultTimeout}}}
	_ = json.Unmarshal(s.source(p.handler), &definition.Hooks[0]) // Codex does not trust a handler that it cannot read either.
	data, _ := json.Marshal(definition)
	return "sha256:" + digest([]byte(canonical.JSON(string(data))))
}
