// Package pathtext works on paths and globs as text. Unlike path/filepath, it gives the same answers on every system.
package pathtext

import (
	"regexp"
	"strings"
)

// HasDrive reports whether a path begins at the root of a Windows drive, as C:\ and c:/ do.
func HasDrive(name string) bool { return len(name) > 2 && name[1] == ':' && drive.MatchString(name) }

var drive = regexp.MustCompile(`^[A-Za-z]:[/\\]`)

// ForwardSlashes turns every backslash into a slash.
func ForwardSlashes(text string) string { return strings.ReplaceAll(text, `\`, "/") }
