package recordcmd

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// codexSetting is where Codex takes its base URL from. It ignores OPENAI_BASE_URL.
const codexSetting = "openai_base_url"

// needsCodexSetting reports whether a command starts Codex, and does not give it that setting.
func needsCodexSetting(args []string) bool {
	name := filepath.Base(args[0])
	return strings.TrimSuffix(name, filepath.Ext(name)) == "codex" &&
		!slices.ContainsFunc(args[1:], func(arg string) bool { return strings.Contains(arg, codexSetting+"=") })
}

// withCodexSetting returns a command that also points Codex, if that is what it starts, at the base URL among some
// NAME=VALUE pairs.
func withCodexSetting(args, variables []string) []string {
	for _, pair := range variables {
		if base, found := strings.CutPrefix(pair, openAIVariable+"="); found && needsCodexSetting(args) {
			return slices.Concat(args[:1], []string{"-c", codexSetting + "=" + strconv.Quote(base)}, args[1:])
		}
	}
	return args
}

func codexHome() string {
	home, _ := os.UserHomeDir() // Without a home, Codex has no settings there either.
	return cmp.Or(os.Getenv("CODEX_HOME"), filepath.Join(home, ".codex"))
}

var codexSettingLine = regexp.MustCompile(`(?m)^\s*["']?` + codexSetting + `["']?\s*=`)

// checkCodexUpstream fails if recording would send Codex's key and prompts to OpenAI, while its settings name another server.
func checkCodexUpstream(args []string) error {
	if len(args) == 0 || !needsCodexSetting(args) || os.Getenv(openAIVariable) != "" {
		return nil
	}
	path := filepath.Join(codexHome(), "config.toml")
	if settings, err := os.ReadFile(path); err == nil && codexSettingLine.Match(settings) {
		return fmt.Errorf("%s sets %s, which record replaces; set %s to that URL, so that record forwards there", path, codexSetting, openAIVariable)
	}
	return nil
}
