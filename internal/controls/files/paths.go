package files

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/agentlog/agentlog/internal/pathtext"
)

// startsUpward reports whether a clean path begins by going up.
func startsUpward(name string) bool { return strings.HasPrefix(name+"/", "../") }

// bashDrive finds a Windows drive as Git Bash, WSL and Cygwin spell one.
var bashDrive = regexp.MustCompile(`^(?:/mnt|/cygdrive)?/([a-z])(/|$)`)

// hasDrive also takes a bare C: for the root of that drive.
func hasDrive(name string) bool { return pathtext.HasDrive(name[:min(len(name), 3)] + "/") }

func isWindows(name string) bool { return hasDrive(name) || strings.HasPrefix(name, `\\`) }

// isRooted reports whether a path starts somewhere other than in the current folder.
func isRooted(name string) bool {
	return name != "" && strings.ContainsAny(name[:1], `/~\`) || hasDrive(name)
}

// Join returns where a path leads from a folder.
func Join(folder, name string) string {
	if isRooted(name) {
		return name
	}
	return folder + "/" + name
}

var special = strings.NewReplacer(`\`, "/", "*", `\*`, "?", `\?`, "[", `\[`, "{", `\{`)

// Escape returns the glob that matches only a path. It takes a backslash for a Windows separator.
func Escape(name string) string { return special.Replace(name) }

// mayClimb reports whether a folder in a glob may be "..", as .* is to many shells.
func mayClimb(glob string) bool {
	return slices.ContainsFunc(strings.Split(path.Dir(glob), "/"), func(part string) bool {
		return part != ".." && strings.HasPrefix(part, ".") && doublestar.MatchUnvalidated(part, "..")
	})
}
