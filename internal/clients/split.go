package clients

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// Splitter divides the text of a user message into what the client added and what a person typed.
//
// Clients send text of their own in the user's role. That text must not become a user message, because rules read those
// as the user's word, and they restart the drift detectors. If a client records who wrote a text, that decides.
// Otherwise the text must have the whole shape of a known fragment, since a user may well begin a message with a tag.
type Splitter func(text string) (added, typed string)

// AllAdded is the [Splitter] for a text that the client wrote entirely.
func AllAdded(text string) (added, typed string) { return text, "" }

// tags are names of XML-like elements. A name that ends in * matches every name with that prefix.
type tags []string

func (t tags) has(name string) bool {
	return slices.ContainsFunc(t, func(tag string) bool {
		prefix, isPrefix := strings.CutSuffix(tag, "*")
		return tag == name || isPrefix && strings.HasPrefix(name, prefix)
	})
}

var openingTag = regexp.MustCompile(`\A<([\w-]+)(?:\s[^<>]*)?>`)

// closingTag returns the closing tag of the element that the text begins with, or "" if that element is not one of t.
func (t tags) closingTag(text string) (closing string) {
	if !strings.HasPrefix(text, "<") {
		return ""
	}
	if name := firstGroup(openingTag, text[:strings.IndexByte(text, '>')+1]); name != "" && t.has(name) {
		return "</" + name + ">"
	}
	return ""
}

// skip returns what follows the complete elements at the start of the text, or the text as it is if there are none.
func (t tags) skip(text string) string {
	for {
		start := strings.TrimLeftFunc(text, unicode.IsSpace)
		closing := t.closingTag(start)
		if closing == "" {
			return text
		}
		_, rest, closed := strings.Cut(start, closing)
		if !closed {
			return text
		}
		text = strings.TrimLeftFunc(rest, unicode.IsSpace)
	}
}

// wrapsAll reports whether the text consists only of these elements. An element that stands alone may quote its own
// closing tag.
func (t tags) wrapsAll(text string) bool {
	text = strings.TrimSpace(text)
	closing := t.closingTag(text)
	if closing == "" {
		return false
	}
	reopens := strings.Contains(text[1:], "<"+closing[len("</"):])
	return t.skip(text) == "" || strings.HasSuffix(text, closing) && !reopens
}

// split separates the typed text from the elements before it, and from those on lines of their own after it.
func (t tags) split(text string) (added, typed string) {
	typed = t.skip(text)
	added, end := text[:len(text)-len(typed)], len(typed)
	for {
		before := strings.TrimRightFunc(typed[:end], unicode.IsSpace)
		closing := strings.LastIndex(before, "</")
		if closing < 0 || !strings.HasSuffix(before, ">") || !t.has(before[closing+2:len(before)-1]) {
			break
		}
		opening := strings.LastIndex(before, "\n<"+before[closing+2:])
		if opening < 0 {
			break
		}
		end = len(strings.TrimRightFunc(before[:opening], unicode.IsSpace))
	}
	return added + typed[end:], typed[:end]
}

// A plain list of messages does not say which client made it, so these lists have only text that no person or other
// program would write.
var (
	chatTags = tags{
		"system-reminder", "ide_selection", "ide_opened_file", "task-notification", // Claude Code
		"environment_context", "codex_internal_context", "turn_aborted", "subagent_notification", // Codex
		"environment_details", // Cline and its forks
		"tool_response",       // chat templates that have no role for results
	}
	// chatResult is how OpenHands and mini-swe-agent give a result to a model that writes its calls as text.
	chatResult = regexp.MustCompile(`\A(?:EXECUTION RESULT of \[[\w.-]+\]:\n|<returncode>-?\d+</returncode>\n)`)
)

// SplitChat is the [Splitter] for messages whose client is unknown.
func SplitChat(text string) (added, typed string) {
	if chatResult.MatchString(text) || isAgentsFile(text) {
		return AllAdded(text)
	}
	return chatTags.split(text)
}

// firstGroup returns the trimmed text of a pattern's first group, or "" if the pattern does not match.
func firstGroup(pattern *regexp.Regexp, text string) string {
	if match := pattern.FindStringSubmatch(text); match != nil {
		return strings.TrimSpace(match[1])
	}
	return ""
}

func hasAnyPrefix(text string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}
