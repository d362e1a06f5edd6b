package fold

import (
	"unicode/utf8"

	"github.com/agentlog/agentlog/eventlog"
)

// The count needs no tokenizer, so that any build can replay any session. Its weights are part of the rules.
const (
	messageTokens = 4
	blockTokens   = 12 // what frames a call, a result or a tool
	imageTokens   = 1600
	// bytesPerFileToken is a guess, since what a page costs has little to do with its size.
	bytesPerFileToken = 50
)

type class uint8

const (
	lower class = iota
	upper
	digit
	space
	mark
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
	mark:  {70, 80, 100, 10, 30, 60},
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
	return mark
}

// weightOf is weights by the bytes themselves, since every byte of a session is looked up in it.
var weightOf = func() (table [256][256]uint8) {
	for before := range table {
		for now := range table {
			table[before][now] = weights[classOf(before)][classOf(now)]
		}
	}
	return table
}()

// Tokens estimates the length of a text. docs/figures.md gives the error.
func Tokens(text string) int {
	weight, before := 0, byte(' ')
	for ; len(text) >= 4; before, text = text[3], text[4:] { // four at a time takes half as long
		weight += int(weightOf[before][text[0]]) + int(weightOf[text[0]][text[1]]) + int(weightOf[text[1]][text[2]]) + int(weightOf[text[2]][text[3]])
	}
	for _, now := range []byte(text) {
		weight, before = weight+int(weightOf[before][now]), now
	}
	return (weight + 99) / 100
}

// ContentTokens is [Tokens] for blocks of any kind.
func ContentTokens(content eventlog.Content) (n int) {
	for _, b := range content {
		switch {
		case b.Reasoning != nil:
			n += Tokens(b.Reasoning.Text)
		case b.Call != nil:
			n += blockTokens + Tokens(b.Call.Tool) + Tokens(b.Call.Args)
		case b.Result != nil:
			n += blockTokens + ContentTokens(b.Result.Content)
		case b.Media != nil && b.Media.Type == "application/pdf":
			n += imageTokens + len(b.Media.Data)/bytesPerFileToken
		case b.Media != nil:
			n += imageTokens
		default:
			n += Tokens(b.Text)
		}
	}
	return n
}

// TextTokens is [Tokens] for a request without its reasoning and media, which may take no room at a provider.
func TextTokens(prompt string, tools []eventlog.ToolDef, messages []eventlog.Message) int {
	n := SetupTokens(prompt, tools)
	for _, message := range messages {
		n += messageTokens + textTokens(message.Content)
	}
	return n
}

func textTokens(content eventlog.Content) (n int) {
	for i, b := range content {
		if b.Result != nil {
			n += blockTokens + textTokens(b.Result.Content)
		} else if b.Reasoning == nil && b.Media == nil {
			n += ContentTokens(content[i : i+1])
		}
	}
	return n
}

// SetupTokens is [Tokens] for a prompt and tools.
func SetupTokens(prompt string, tools []eventlog.ToolDef) int {
	n := Tokens(prompt)
	for _, t := range tools {
		n += blockTokens + Tokens(t.Name) + Tokens(t.Description) + Tokens(t.Schema)
	}
	return n
}

// Beginning is as much of the start of a text as fits in so many tokens.
func Beginning(text string, tokens int) string {
	end, weight, before := 0, 0, byte(' ')
	for ; end < len(text); end++ {
		if weight += int(weightOf[before][text[end]]); weight > 100*tokens {
			break
		}
		before = text[end]
	}
	for 0 < end && end < len(text) && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end]
}

// Ends is the start and the end of a text, which together fit in so many tokens. If it all fits, tail is empty.
func Ends(text string, tokens int) (head, tail string) {
	if len(Beginning(text, tokens)) == len(text) {
		return text, ""
	}
	head = Beginning(text, tokens-tokens/3)
	start, weight := len(text), 0
	for ; start > max(len(head), 1); start-- {
		if weight += int(weightOf[text[start-2]][text[start-1]]); weight > 100*(tokens/3) {
			break
		}
	}
	for start < len(text) && !utf8.RuneStart(text[start]) {
		start++
	}
	return head, text[start:]
}

// Excerpt shortens a text to about so many tokens, and marks the gap.
func Excerpt(text string, tokens int) string {
	head, tail := Ends(text, tokens)
	if len(head) == len(text) {
		return text
	}
	return head + " […] " + tail
}
