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

// pairWeights expands weights to every pair of bytes, with the first in the low half of the index. Each byte of a session
// is looked up here, so one look-up must do.
var pairWeights = func() (table [1 << 16]uint8) {
	for pair := range table {
		table[pair] = weights[classOf(pair&0xff)][classOf(pair>>8)]
	}
	return table
}()

// weightOf is the weight of a byte that follows another.
func weightOf(before, now byte) int { return int(pairWeights[uint16(before)|uint16(now)<<8]) }

// weightOfSecond is the weight of a text's second byte. Written this way, both bytes are loaded at once.
func weightOfSecond(text string) int { return int(pairWeights[uint16(text[0])|uint16(text[1])<<8]) }

// Text estimates the tokens of a text. docs/figures.md gives the error.
func Text(text string) int {
	if text == "" {
		return 0
	}
	weight := weightOf(' ', text[0])
	for ; len(text) > 8; text = text[8:] { // eight at a time is faster
		weight += weightOfSecond(text) + weightOfSecond(text[1:]) + weightOfSecond(text[2:]) + weightOfSecond(text[3:]) +
			weightOfSecond(text[4:]) + weightOfSecond(text[5:]) + weightOfSecond(text[6:]) + weightOfSecond(text[7:])
	}
	for ; len(text) > 1; text = text[1:] {
		weight += weightOfSecond(text)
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
