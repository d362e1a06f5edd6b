package source

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// A file's content decides how it is read. Its name only says how much it matters if it cannot be.

// plainName is the name that a compressed file had before.
func plainName(path string) string {
	if ext := filepath.Ext(path); slices.Contains([]string{".gz", ".zst", ".zstd"}, strings.ToLower(ext)) {
		return strings.TrimSuffix(path, ext)
	}
	return path
}

var (
	jsonName = regexp.MustCompile(`(?i)\.(json|jsonl|ndjson|traj)$`)
	// transcriptName also matches the kinds of compression that cannot be read.
	transcriptName = regexp.MustCompile(`(?i)\.(jsonl|ndjson|traj)$|\.(json|jsonl|ndjson|traj)\.(xz|bz2|lz4|br|zip|7z)$`)
	// clientIndexes are the lists that Claude Code and Codex keep beside their transcripts.
	clientIndexes   = []string{"history.jsonl", "session_index.jsonl"}
	boilerplateName = regexp.MustCompile(`(?i)^((licen[cs]e|copying|notice|readme)([.-].*)?|\.git(ignore|keep|attributes)|\.DS_Store|.+\.(answers|accepted)\.yaml)$`)
)

func hasJSONName(path string) bool { return jsonName.MatchString(filepath.Ext(plainName(path))) }

func hasTranscriptName(path string) bool {
	name := filepath.Base(plainName(path))
	return transcriptName.MatchString(name) && !slices.Contains(clientIndexes, name)
}

// isBoilerplate reports whether a file is one that nobody expects to be read, such as a LICENSE, or one that replaytest
// or Claude Code keeps beside the sessions.
func isBoilerplate(path string) bool {
	if name := filepath.Base(path); strings.HasPrefix(name, "agent-") && strings.HasSuffix(name, ".meta.json") {
		return true
	}
	return boilerplateName.MatchString(filepath.Base(path)) && !hasJSONName(path) && !hasTranscriptName(path)
}
