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

func forwardSlashes(text string) string { return strings.ReplaceAll(text, `\`, "/") }
