package shell

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// programExtensions are those that Windows adds to a program's name by itself.
var programExtensions = []string{".exe", ".cmd", ".bat", ".com", ".ps1"}

// windowsProgram finds a program's Windows path, whose backslashes bash would drop.
var windowsProgram = regexp.MustCompile(`(?i)(?:\b[a-z]:|\.)(?:\\[\w.-]+)+\.(?:exe|cmd|bat|com|ps1)\b`)

// programName drops a program's folder and Windows extension. The name is in lower case, since Windows and macOS
// find a program whatever its case.
func programName(text string) string {
	name := strings.ToLower(path.Base(forwardSlashes(text)))
	if extension := path.Ext(name); slices.Contains(programExtensions, extension) {
		return strings.TrimSuffix(name, extension)
	}
	return name
}

// wrapperName is the name by which a program may be known to run others. It is empty for a project's own ./start or
// ./cmd, which has nothing to do with Windows.
func wrapperName(text string) string {
	if strings.HasSuffix(text, "/start") || strings.HasSuffix(text, "/cmd") && !strings.Contains(strings.ToLower(text), "system32") {
		return ""
	}
	return programName(text)
}

func forwardSlashes(text string) string { return strings.ReplaceAll(text, `\`, "/") }
