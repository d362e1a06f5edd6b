// Package patch finds the files that a patch changes. It reads unified diffs, and the format of OpenAI's models.
package patch

import (
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// GuessStrip asks for a leading a/ or b/ to be dropped, where no -p option says how many folders to drop.
const GuessStrip = -1

var (
	openAIFile = regexp.MustCompile(`(?m)^[ \t]*\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$`)
	hunkHeader = regexp.MustCompile(`^@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@`)
	gitHeader  = regexp.MustCompile(`^diff --git ("(?:[^"\\]|\\.)*"|\S+|a/.*?) ("(?:[^"\\]|\\.)*"|\S+|b/.*)$`)
	gitMove    = regexp.MustCompile(`^(?:rename from|rename to|copy to) (.+)$`)
)

// IsOpenAI reports whether a text has a patch in the format that OpenAI's models write.
func IsOpenAI(text string) bool { return strings.Contains(text, "*** Begin Patch") }

// Files lists the files that a patch creates, changes, moves or deletes, as clean paths without repeats.
// It drops strip leading folders from the names in a unified diff, as the -p option of patch does.
func Files(patch string, strip int) (files []string) {
	var names []string
	if IsOpenAI(patch) {
		for _, match := range openAIFile.FindAllStringSubmatch(patch, -1) {
			names = append(names, strings.TrimSpace(match[1]))
		}
	}
	seen := map[string]bool{}
	for _, name := range append(names, diffFiles(patch, strip)...) {
		if clean := path.Clean(name); name != "" && !seen[clean] {
			seen[clean] = true
			files = append(files, clean)
		}
	}
	return files
}

// diffFiles returns the names in the headers of a unified diff.
func diffFiles(diff string, strip int) (names []string) {
	lines := strings.Split(strings.ReplaceAll(diff, "\r\n", "\n"), "\n")
	begins := func(i int, prefix string) bool { return i < len(lines) && strings.HasPrefix(lines[i], prefix) }
	left := 0 // how many lines of the old file the current hunk still has
	for i, line := range lines {
		// Within a hunk, a removed "-- x" and an added "++ y" look like a header. Models often miscount a hunk's
		// lines, so the pair still counts as a header if a hunk follows it.
		if begins(i, "--- ") && begins(i+1, "+++ ") && (left <= 0 || begins(i+2, "@@")) {
			names = append(names, diffName(line[len("--- "):], strip), diffName(lines[i+1][len("+++ "):], strip))
		} else if match := hunkHeader.FindStringSubmatch(line); match != nil {
			left = 1
			if match[1] != "" {
				left, _ = strconv.Atoi(match[1]) // a count that is too large gives the largest int
			}
		} else if match := gitHeader.FindStringSubmatch(line); match != nil {
			names, left = append(names, diffName(match[2], strip)), 0
		} else if match := gitMove.FindStringSubmatch(line); match != nil {
			names = append(names, diffName(match[1], max(strip-1, 0))) // these lines have no a/ or b/
		} else if !begins(i, "+") {
			left--
		}
	}
	return names
}

// diffName removes a name's date, quotes and leading folders. It returns "" for the null device.
func diffName(text string, strip int) string {
	name, _, _ := strings.Cut(text, "\t")
	name = strings.TrimSpace(name)
	if unquoted, err := strconv.Unquote(name); err == nil && name[0] == '"' {
		name = unquoted
	}
	if name == "/dev/null" {
		return ""
	}
	folders := strings.Split(name, "/")
	if strip == GuessStrip {
		strip = 0
		if slices.Contains([]string{"a", "b"}, folders[0]) {
			strip = 1
		}
	}
	return strings.Join(folders[min(strip, len(folders)-1):], "/")
}
