package bash

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/internal/pathtext"
)

// programExtensions are those that Windows adds to a program's name by itself.
var programExtensions = []string{".exe", ".cmd", ".bat", ".com", ".ps1"}

// WindowsProgram finds a program's Windows path, whose backslashes bash would drop.
var WindowsProgram = regexp.MustCompile(`(?i)(?:\b[a-z]:|\.)(?:\\[\w.-]+)+\.(?:exe|cmd|bat|com|ps1)\b`)

// ProgramName drops a program's folder and Windows extension. The name is in lower case, since Windows and macOS
// find a program whatever its case.
func ProgramName(text string) string {
	name := strings.ToLower(path.Base(pathtext.ForwardSlashes(text)))
	if extension := path.Ext(name); slices.Contains(programExtensions, extension) {
		return strings.TrimSuffix(name, extension)
	}
	return name
}

// FolderCommand returns bash's name for a command of bash, cmd or PowerShell that changes the folder: cd, pushd or popd.
// It returns "" for any other command.
func FolderCommand(name string) string { return folderCommands[name] }

var folderCommands = map[string]string{
	"cd": "cd", "chdir": "cd", "sl": "cd", "set-location": "cd",
	"pushd": "pushd", "push-location": "pushd", "popd": "popd", "pop-location": "popd",
}
