package credential

import (
	"iter"
	"regexp"
	"strings"
)

// A dotenv library would give up at the first line that it cannot parse, and would give only one reading of a value.
// Masking needs every line, also one that is commented out, and each value both as it is written and as it is meant.
var (
	assignment = regexp.MustCompile(`(?m)^[ \t#]*(?:export[ \t]+)?"?([\w./:@-]*?[\w.-])"?[ \t]*(?:=|:[ \t])[ \t]*` +
		"(?:\"((?:\\\\.|[^\"\\\\])*)\"|'([^']*)'|`([^`]*)`|(.*))")
	comment = regexp.MustCompile(`\s+#.*`)
	// nextExport and orDefault are for the shell's syntax in a file such as .envrc.
	nextExport = regexp.MustCompile(`(;|&&)[ \t]*export[ \t]`)
	orDefault  = regexp.MustCompile(`^\$\{\w+:?[-=](.*)\}$`)
	escapes    = strings.NewReplacer(`\n`, "\n", `\r`, "\r", `\"`, `"`, `\$`, "$", `\\`, `\`)
)

// assignments yields the names and values of a dotenv file, or of settings in a similar form.
func assignments(text string) iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		for _, m := range assignment.FindAllStringSubmatch(nextExport.ReplaceAllString(text, "\n"), -1) {
			name, written := m[1], m[2]+m[3]+m[4]+strings.TrimSpace(comment.ReplaceAllString(m[5], ""))
			written = orDefault.ReplaceAllString(written, "$1")
			meant := escapes.Replace(strings.ReplaceAll(written, "\r\n", "\n"))
			if !yield(name, written) || meant != written && !yield(name, meant) {
				return
			}
		}
	}
}

var (
	// publicEnding marks a dotenv variable whose value is in plain sight elsewhere, however random it looks.
	publicEnding = regexp.MustCompile(`(?i)(^|_)(MODEL|NAME|USER|USERNAME|DB|DATABASE|SCHEMA|HOST|HOSTNAME|DOMAIN|REGION|ZONE|` +
		`VERSION|IMAGE|TAG|BRANCH|BUCKET|PROJECT|ENV|ENVIRONMENT|LANG|LOCALE|TZ|PATH|DIR|FILE|MODULE|DEPLOYMENT|ENCODING)$|MODEL|(^|_)PUBLIC_`)
	// plainValue matches a number, an address, a path, a URL, an email address, a reference to a variable, and prose.
	plainValue = regexp.MustCompile(`^[\d.:,-]+[a-z]{0,3}$|^[\w.-]+:\d+$|^(\.{0,2}|~)/|://|^[\w.+-]+@[\w-]+\.[\w.-]+$|^\$[{(]|\s`)
	mixedCase  = regexp.MustCompile(`[a-z][A-Z].*[a-z][A-Z].*[a-z][A-Z]`)
)

// inDotenv takes any value of a dotenv file for a credential, unless it is plainly a setting such as 3000 or production.
func inDotenv(name, value string) []finding {
	const shortest, longestWords = 8, 20
	if found := inVariable(name, value); len(found) > 0 {
		return found
	}
	words := isWord(value) && len(value) <= longestWords && !mixedCase.MatchString(value)
	if len(value) < shortest || words || plainValue.MatchString(value) || publicEnding.MatchString(name) {
		return nil
	}
	return []finding{{secret: value}}
}

// otherPasswords matches a password in a .netrc, in XML and in a .pgpass.
var otherPasswords = regexp.MustCompile(`(?m)\bpassword[ \t]+([^\s=:]\S*)|(?i:<password>([^<]+)<)|^[^:\s]+:[\d*]+:[^:\s]+:[^:\s]+:(\S+)`)

var jsonMember = regexp.MustCompile(`"([\w.-]+)"\s*:\s*"([^"]*)"`)

// inSettings finds the credentials of any other file, where most values are none.
func inSettings(text string) (found []finding) {
	add := func(name, value string) {
		if IsName(name) && !isSetting(value) && !strings.HasPrefix(value, "${") {
			found = append(found, finding{name + "=", value})
		}
	}
	for name, value := range assignments(text) {
		add(name, value)
	}
	for _, m := range jsonMember.FindAllStringSubmatch(text, -1) {
		add(m[1], m[2])
	}
	for _, m := range otherPasswords.FindAllStringSubmatch(text, -1) {
		found = append(found, finding{secret: m[1] + m[2] + m[3]})
	}
	return append(found, inText(text)...)
}

// passwordInURL matches the user and the password, with what stands before them.
var passwordInURL = regexp.MustCompile(`(://)[^\s/@]+@`)

// WithoutCredentials returns a settings file's text, less the lines that set a credential and the passwords in URLs.
func WithoutCredentials(file string) string {
	var kept strings.Builder
	for line := range strings.Lines(passwordInURL.ReplaceAllString(read(file), "$1")) {
		if len(inSettings(line)) == 0 {
			kept.WriteString(line)
		}
	}
	return kept.String()
}
