package files

import (
	"path"
	"regexp"
	"strings"
)

var (
	homeFolder = regexp.MustCompile(`^(?:(?:[A-Za-z]:)?/(?:home|Users)/[^/]+|/root\b)`)
	// homeName finds the ways in which a policy may begin a path at the home folder.
	homeName = regexp.MustCompile(`^(~|\$HOME|\$\{HOME\}|(?i:%USERPROFILE%|\$env:USERPROFILE))(?:[/\\]|$)`)
)

// homePrefix returns the ~ or the variable with which a policy's path begins at the home folder, if it does.
func homePrefix(name string) string {
	if strings.IndexAny(name, "~$%") != 0 {
		return ""
	}
	if found := homeName.FindStringSubmatch(name); found != nil {
		return found[1]
	}
	return ""
}

// NamesHome reports whether a policy's path begins at the home folder.
func NamesHome(name string) bool { return homePrefix(name) != "" }

// withTilde spells the home folder at the start of a policy's path as ~, which is how a call's files have it.
func withTilde(name string) string {
	if prefix := homePrefix(name); prefix != "" {
		return "~" + name[len(prefix):]
	}
	return name
}

func isAtHome(name string) bool { return name == "~" || strings.HasPrefix(name, "~/") }

// homeTwin returns the absolute path for a clean one that begins with ~, and the reverse. It reports false for a path
// that is not in the home folder. No session records its user's home, so that is taken to hold the working folder.
func (d *Folder) homeTwin(name string) (twin string, ok bool) {
	switch {
	case d.home == "":
		return "", false
	case isAtHome(name):
		return d.cleanSlashed(d.home + name[1:]), true
	}
	if rest, inside := d.cut(name, d.home); inside {
		return path.Join("~", rest), true
	}
	return "", false
}
