package credential

import (
	"regexp"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/internal/jsonscan"
	"github.com/agentlog/agentlog/internal/spelling"
)

// This file finds credentials that nobody has named, by their shape. It searches any text, most of which is source
// code, so its tests are stricter than those for the value of a variable. It also searches a great deal of text, so a
// regular expression runs only where a cheaper test has found something.

// MaskPrinted masks the credentials that a tool's output shows, apart from private keys. It needs to know no file, so it
// also covers one that has been renamed, or an old version from git.
func MaskPrinted(output, mask string) string { return replace(output, printedIn(output, mask), mask) }

// MaskShapes masks what [ByShape] finds.
func MaskShapes(text, mask string) string { return replace(text, ByShape(text, mask), mask) }

func replace(text string, secrets []string, mask string) string {
	if len(secrets) == 0 {
		return text
	}
	return spelling.New(secrets...).Replace(text, mask)
}

// ByShape returns what to mask of any text: private keys, tokens of a well-known form, passwords in URLs, and the values
// of variables that are named as credentials. It passes over what has been replaced by mask already.
func ByShape(text, mask string) []string {
	found := printedIn(text, mask)
	if strings.Contains(text, "PRIVATE KEY") {
		found = append(found, PrivateKey.FindAllString(text, maxFindings)...)
	}
	return found
}

// IsDistinctive reports whether a credential is unlike an ordinary word or name, and so can be masked in other texts too.
// One without digits or symbols must be long, or have three words as a passphrase does. Shorter ones, such as created_at,
// are all over source code. The name of another variable, as in API_KEY=OPENAI_API_KEY, only says where a credential is.
func IsDistinctive(secret string) bool {
	const long, manyWords = 16, 3
	if !isWord(secret) {
		return true
	}
	isVariable := strings.Contains(secret, "_") && secret == strings.ToUpper(secret) && IsName(secret)
	return !isVariable && (len(secret) >= long || len(wordInName.FindAllString(secret, manyWords)) == manyWords)
}

// wordInName matches each word of a name such as one-two, ONE_TWO or OneTwo.
var wordInName = regexp.MustCompile(`\p{Lu}?\p{Ll}+|\p{Lu}+`)

// maxFindings bounds the work of masking one text.
const maxFindings = 2000

func printedIn(text, mask string) []string {
	s := shapeSearch{mask: mask}
	if mayBeJSON := strings.HasPrefix(text, "{") || strings.HasPrefix(text, "["); mayBeJSON {
		if v, err := jsonscan.Parse([]byte(text)); err == nil { // A call's arguments are JSON, and so are many results.
			s.inJSON(v, "")
			return maskable(s.found, nil)
		}
	}
	s.inText(text)
	return maskable(s.found, nil)
}

type shapeSearch struct {
	mask  string
	found []finding
	// isCommand is set while the text is a shell command.
	isCommand bool
}

func (s *shapeSearch) add(found ...finding) {
	for _, f := range found {
		if i := strings.IndexAny(f.secret, ";&|`<>"); s.isCommand && i >= 0 { // A mask must not hide the next command.
			f.secret = f.secret[:i]
		}
		if f.secret != "" && len(s.found) < maxFindings {
			s.found = append(s.found, f)
		}
	}
}

func (s *shapeSearch) inJSON(v jsonscan.Value, name string) {
	switch v.Kind() {
	case '"':
		s.isCommand = name == "command" || name == "cmd"
		s.inText(v.Text())
	case '[':
		for element := range v.Elements() {
			s.inJSON(element, name)
		}
	case '{':
		for inner, member := range v.Members() {
			s.inText(string(inner))
			s.inJSON(member, string(inner))
		}
	}
}

func (s *shapeSearch) inText(text string) {
	s.tokens(text)
	for line := range strings.Lines(text) {
		if mayAssign(line) {
			s.variables(line)
		}
		if strings.Contains(line, "@") && strings.Contains(line, "://") {
			for _, m := range printedURL.FindAllStringSubmatch(line, maxFindings) {
				if len(m[2]) > len("bar") { // A shorter one is an example, as in foo:bar.
					s.add(finding{m[1] + ":", m[2]})
				}
			}
		}
	}
}

var (
	// printedVariable matches a line of a dotenv file or of env, also as git diff, grep or cat -n shows it.
	printedVariable = regexp.MustCompile(`(?:^[-+<>]*|[:\t→] ?|^ +)(?:export )?([A-Z][A-Z0-9_]*=[^\s$%{<].*)`)
	// inlineVariable matches a variable in the middle of a command or a sentence.
	inlineVariable = regexp.MustCompile("\\b([A-Z][A-Z0-9_]*)=[\"']?([\\w+/=@!#%^*~-]{8,})(?:$|[\\s\"'`;&|,)]|\\.(?:$|\\s))")
	// expression matches a value that is code, and that only says where a credential comes from.
	expression = regexp.MustCompile(`[()]|^[\w.]+\[["']|^(os|process|settings|self|this|config|cfg|env|args)\.[A-Za-z_.]+[,;]?$`)
	// printedURL matches the user and the password of a URL, unless a template or a pattern stands for the password.
	printedURL = regexp.MustCompile("://([\\w.%+-]*):([^\\s/\"'`\\\\$%{<\\[(][^\\s/\"'`\\\\{(]*)@[\\w\\[]")

	tokenAtStart = regexp.MustCompile(`^` + wellKnown.String())
	longRun      = regexp.MustCompile(`[A-Za-z0-9]{16,}`)
	madeUp       = regexp.MustCompile(`(?i)example|x{8}|0{12}`)
)

// mayAssign reports whether a line has = right after something that may end the name of a variable.
func mayAssign(line string) bool {
	for {
		before, after, found := strings.Cut(line, "=")
		if !found {
			return false
		}
		if n := len(before) - 1; n >= 0 && ('A' <= before[n] && before[n] <= 'Z' || '0' <= before[n] && before[n] <= '9') {
			return true
		}
		line = after
	}
}

func (s *shapeSearch) variables(line string) {
	if m := printedVariable.FindStringSubmatch(line); m != nil {
		for name, value := range assignments(m[1]) {
			word, _, _ := strings.Cut(value, " ") // In a script, a command may follow.
			masked := strings.Index(value, s.mask)
			if (masked < 0 || masked >= len(word)) && !expression.MatchString(word) {
				s.add(inVariable(name, word)...)
			}
		}
	}
	for _, m := range inlineVariable.FindAllStringSubmatch(line, maxFindings) {
		if IsName(m[1]) && IsDistinctive(m[2]) && m[2][0] != '/' && m[2][0] != '%' {
			s.add(finding{m[1] + "=", m[2]})
		}
	}
}

// tokens looks at the start of each word that is long enough to be a token.
func (s *shapeSearch) tokens(text string) {
	const shortest = 11 // The first part of a JWT may be no longer.
	start := 0
	for i := 0; i <= len(text); i++ {
		if i < len(text) && isTokenByte(text[i]) {
			continue
		}
		if i-start >= shortest && slices.ContainsFunc(tokenStarts, func(p string) bool { return text[start:start+2] == p }) {
			if token := tokenAtStart.FindString(text[start:]); looksIssued(token) {
				s.add(finding{secret: token})
			}
		}
		start = i + 1
	}
}

// tokenStarts has the first two letters of each form in wellKnown.
var tokenStarts = []string{"gh", "gi", "gl", "np", "hf", "sk", "rk", "wh", "xo", "AK", "AS", "AI", "ey"}

func isTokenByte(b byte) bool {
	return 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9' || b == '_' || b == '-'
}

// looksIssued tells a random token from a name with the same prefix, such as npm_package_version, and from an example.
func looksIssued(token string) bool {
	if token == "" || madeUp.MatchString(token) {
		return false
	}
	return token[0] == 'A' || mixedCase.MatchString(token) ||
		slices.ContainsFunc(longRun.FindAllString(token, -1), func(run string) bool { return !isWord(run) })
}
