// Package tokencount estimates how many tokens a text takes, and cuts texts to a number of tokens. Start with [Text].
//
// The estimate needs no tokenizer, so any build can replay any session. Recorded decisions depend on its weights, so
// changing one changes the runtime's rules.
package tokencount

import (
	"unicode/utf8"

	"github.com/agentlog/agentlog/eventlog"
)

// These are the tokens that a provider adds around the text.
const (
	PerMessage = 4
	PerBlock   = 12 // for each call, result or tool definition
)

const (
	imageTokens = 1600
	// bytesPerFileToken is a guess, since what a page costs has little to do with its size.
	bytesPerFileToken = 50
)

// class is the kind of character that a byte belongs to.
type class uint8

const (
	lower class = iota
	upper
	digit
	space
	punct
	wide // a byte of a character beyond ASCII
	classes
)

// weights are hundredths of a token, for a byte of one class (the column) after one of another (the row).
// Tokens begin where the class changes, so prose is cheap, and ids, JSON and base64 are not.
var weights = [classes][classes]uint8{
	lower: {6, 100, 100, 10, 70, 60},
	upper: {10, 35, 100, 10, 70, 60},
	digit: {100, 100, 40, 10, 80, 60},
	space: {85, 90, 130, 8, 70, 60},
	punct: {70, 80, 100, 10, 30, 60},
	wide:  {100, 100, 100, 10, 80, 36},
}

func classOf(b int) class {
	switch {
	case b >= utf8.RuneSelf:
		return wide
	case 'a' <= b && b <= 'z':
		return lower
	case 'A' <= b && b <= 'Z':
		return upper
	case '0' <= b && b <= '9':
		return digit
	case b <= ' ':
		return space
	}
	return punct
}

// weightOf expands weights to every pair of bytes. Each byte of a session is looked up here, so one look-up must do.
var weightOf = func() (table [256][256]uint8) {
	for before := range table {
		for now := range table {
			table[before][now] = weights[classOf(before)][classOf(now)]
		}
	}
	return table
}()

// Text estimates the tokens of a text. docs/figures.md gives the error.
func Text(text string) int {
	weight, before := 0, byte(' ')
	for ; len(text) >= 4; before, text = text[3], text[4:] { // four at a time takes half as long
		weight += int(weightOf[before][text[0]]) + int(weightOf[text[0]][text[1]]) +
			int(weightOf[text[1]][text[2]]) + int(weightOf[text[2]][text[3]])
	}
	for _, now := range []byte(text) {
		weight, before = weight+int(weightOf[before][now]), now
	}
	return (weight + 99) / 100
}

// Content estimates the tokens of blocks of any kind.
func Content(content eventlog.Content) (n int) {
	for _, b := range content {
		switch {
		case b.Reasoning != nil:
			n += Text(b.Reasoning.Text)
		case b.Call != nil:
			n += PerBlock + Text(b.Call.Tool) + Text(b.Call.Args)
		case b.Result != nil:
			n += PerBlock + Content(b.Result.Content)
		case b.Media != nil && b.Media.Type == "application/pdf":
			n += imageTokens + len(b.Media.Data)/bytesPerFileToken
		case b.Media != nil:
			n += imageTokens
		default:
			n += Text(b.Text)
		}
	}
	return n
}

// RequestText estimates the tokens of a request without its reasoning and media, which a provider may not count.
func RequestText(prompt string, tools []eventlog.ToolDef, messages []eventlog.Message) int {
	n := Setup(prompt, tools)
	for _, message := range messages {
		n += PerMessage + contentText(message.Content)
	}
	return n
}

func contentText(content eventlog.Content) (n int) {
	for i, b := range content {
		if b.Result != nil {
			n += PerBlock + contentText(b.Result.Content)
		} else if b.Reasoning == nil && b.Media == nil {
			n += Content(content[i : i+1])
		}
	}
	return n
}

// Setup estimates the tokens of a system prompt and tool definitions.
func Setup(prompt string, tools []eventlog.ToolDef) int {
	n := Text(prompt)
	for _, t := range tools {
		n += PerBlock + Text(t.Name) + Text(t.Description) + Text(t.Schema)
	}
	return n
}
