// Package credential says which variables, values and files are credentials, so that nobody has to list their own.
//
// Every rule here is a guess from names and shapes. It has two ways to be wrong: a credential that is missed leaks, and
// an ordinary word that is taken for one is masked wherever it occurs, which leaves an agent unable to work.
package credential

import (
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/agentlog/agentlog/internal/sorting"
)

var (
	// secretWord marks a credential anywhere in a name, as in PGPASSWORD, SECRET_KEY_BASE and TF_TOKEN_example_com.
	secretWord = regexp.MustCompile(`(SECRET|TOKEN|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?|(API|ACCESS|PRIVATE)_?KEYS?)(_|\d*$)`)
	// secretEnding marks one only at the end of a name. In the middle these words mean other things, as in GIT_CONFIG_KEY_0.
	secretEnding = regexp.MustCompile(`(^|_)(KEY|PASS|PW|PAT|AUTH|AUTHORIZATION|COOKIE|HEADERS|SALT|PEPPER|JWT|CREDS)$|._PWD$|` +
		`^SSHPASS$|WEBHOOK(_URL)?$|^(BW|OP)_SESSION|AUTH_CONFIG$`)
	// settingEnding marks a name that says where a credential is or how it is used, as in TOKEN_TYPE and PASSWORD_FILE.
	settingEnding = regexp.MustCompile(`_(FILE|PATH|DIR|HOME|NAME|TYPE|MODE|LIMIT|LENGTH|TTL|EXPIRY|TIMEOUT|ENABLED|` +
		`REQUIRED|ENDPOINT|HEADER|BACKEND|PROVIDER|COMMAND|ALGORITHM)$|TOKEN_UR[LI]$`)

	notInName = regexp.MustCompile(`[^A-Z0-9]+`)
)

// IsName reports whether the name of a variable, a header or a parameter says that its value is a credential.
func IsName(name string) bool {
	name = notInName.ReplaceAllString(strings.ToUpper(name), "_")
	return (secretWord.MatchString(name) || secretEnding.MatchString(name)) && !settingEnding.MatchString(name)
}

var likelyName = regexp.MustCompile(`(?i)auth|key|token|secret|passw|cookie|sig`)

// MayBeName is a wider guess than [IsName], for the headers and parameters that a user has set for a server. Few of
// those are anything but credentials.
func MayBeName(name string) bool { return likelyName.MatchString(name) }

var (
	// inURL matches the user and the password of a URL. A password is often left unescaped, so it ends at the last @.
	inURL = regexp.MustCompile(`://([^\s:/?#@]*):([^\s]+)@`)
	// portAndPath is what inURL takes for a password in a URL such as http://localhost:4873/@scope/package.
	portAndPath = regexp.MustCompile(`^\d+([/?#,;]|$)`)
	// tokenAsUser matches a URL with a long user and no password, as Sentry and git hosts use.
	tokenAsUser = regexp.MustCompile(`https?://([\w-]{20,})@`)
	// inGoDSN matches the form user:password@tcp(host), which has no scheme.
	inGoDSN = regexp.MustCompile(`^([\w.-]+):(\S+)@(?:tcp|unix)\(`)
	// parameter matches NAME=VALUE in a query, a connection string or a command line.
	parameter = regexp.MustCompile(`(?:^|[\s;&?,])-*([\w.-]+)=('[^']*'|"[^"]*"|[^\s;&,]+)`)
	// wellKnown matches the tokens whose issuers give them a prefix.
	wellKnown = regexp.MustCompile(`\b(?:(?:gh[opsur]|github_pat|npm|hf|[sr]k_live|whsec)_\w{16,}|(?:sk|glpat|xox[a-z])-[\w-]{16,}|` +
		`A[KS]IA[A-Z0-9]{16}|AIza[\w-]{35}|eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]+)`)
	// authorization matches the value of an HTTP header with a scheme.
	authorization = regexp.MustCompile(`(?i)\b(?:bearer|basic)(?: |%20)([\w.~+/=-]{12,})`)
)

// finding is a credential, with the text that stands before it and ends in = or :.
type finding struct{ before, secret string }

// inText finds the credentials that a text holds whatever it is called.
func inText(text string) (found []finding) {
	for word := range strings.FieldsFuncSeq(strings.ReplaceAll(text, "://", "\x00"), unicode.IsSpace) {
		found = append(found, inURLs(word)...)
	}
	if m := inGoDSN.FindStringSubmatch(text); m != nil {
		found = append(found, finding{m[1] + ":", m[2]})
	}
	for _, m := range parameter.FindAllStringSubmatch(text, -1) {
		if value := strings.Trim(m[2], `'"`); (IsName(m[1]) || m[1] == "sig" || m[1] == "AccountKey" || strings.EqualFold(m[1], "pwd")) && !isSetting(value) {
			found = append(found, finding{m[1] + "=", value})
		}
	}
	for _, m := range slices.Concat(tokenAsUser.FindAllStringSubmatch(text, -1), authorization.FindAllStringSubmatch(text, -1)) {
		found = append(found, finding{secret: m[1]})
	}
	for _, token := range slices.Concat(wellKnown.FindAllString(text, -1), PrivateKey.FindAllString(text, -1)) {
		found = append(found, finding{secret: token})
	}
	return found
}

// inURLs takes a word in which a zero byte stands for each ://, so that each URL of a list is looked at by itself.
func inURLs(word string) (found []finding) {
	for _, rest := range strings.Split(word, "\x00")[1:] {
		m := inURL.FindStringSubmatch("://" + rest)
		if m == nil || portAndPath.MatchString(m[2]) && strings.ContainsAny(m[2], "/?#,;") {
			continue
		}
		password := m[2]
		if first, after, has := strings.Cut(password, "@"); has && strings.ContainsAny(after, "/?") {
			found = append(found, finding{m[1] + ":", first}) // the last @ may be in the path
		}
		found = append(found, finding{m[1] + ":", password})
		if decoded, err := url.PathUnescape(password); err == nil && decoded != password {
			found = append(found, finding{m[1] + ":", decoded})
		}
	}
	return found
}

// inVariable finds the credentials of one variable: its whole value if its name says so, and any inside the value.
func inVariable(name, value string) []finding {
	value = strings.TrimSpace(value)
	found := inText(value)
	if IsName(name) && !isSetting(value) {
		found = append(found, finding{name + "=", value})
	}
	return found
}

// isSetting is true of the values that turn something on or off, and of the path of a file that exists.
func isSetting(value string) bool {
	if filepath.IsAbs(value) {
		_, err := os.Lstat(value)
		return err == nil
	}
	return slices.Contains([]string{"", "0", "1", "true", "false", "yes", "no", "on", "off", "none", "null"}, strings.ToLower(value))
}

// Holds reports whether a variable has a credential in it, even one that is too plain to be masked.
func Holds(name, value string) bool { return len(inVariable(name, value)) > 0 }

// InText returns what to mask of a text such as a command line: passwords in URLs, tokens, and values that are named as credentials.
func InText(text string) []string { return maskable(inText(text), nil) }

// InEnvironment returns what to mask of NAME=VALUE pairs, such as those of [os.Environ].
func InEnvironment(environ []string) []string {
	var (
		found  []finding
		public []string
	)
	for _, pair := range environ {
		name, value, _ := strings.Cut(pair, "=")
		more := inVariable(name, value)
		if found = append(found, more...); len(more) == 0 {
			public = append(public, strings.Split(filepath.ToSlash(value), "/")...)
		}
	}
	return maskable(found, public)
}

// placeholders are the passwords that everyone knows, and that are also ordinary words of code and its documentation.
var placeholders = regexp.MustCompile(`(?i)^(postgres(ql)?|mysql|mariadb|mongo(db)?|redis|rabbitmq|minio(admin)?|elastic|ollama|` +
	`localstack|lm-studio|agentlog|password|pass|secret|token|key|admin|root|guest|user|test(ing)?|dev(elopment)?|local(host)?|` +
	`default|database|(example|sample|dummy)\d*|fake|empty|placeholder|not-needed|change-?(me|it)|todo|undefined|required|disabled|x+|\*+|\.+|` +
	`<.*>|\$\{.*\}|\$[A-Z_]+|\$\(.*\)|your[-_ ].*)$`)

// maskable leaves out the credentials that are no secret: a placeholder, the same word as the user's name, or one of
// the public values. A short one could occur in any text, so it is masked only together with what stands before it.
func maskable(found []finding, public []string) (secrets []string) {
	const long, longIfMixed = 8, 6
	for _, f := range found {
		mixed := strings.ContainsFunc(f.secret, unicode.IsLetter) && strings.ContainsFunc(f.secret, isNotLetter)
		switch {
		case placeholders.MatchString(f.secret) || f.before == f.secret+":" || isWord(f.secret) && slices.Contains(public, f.secret):
		case len(f.secret) >= long || len(f.secret) >= longIfMixed && mixed:
			secrets = append(secrets, f.secret)
		case len(f.before+f.secret) >= longIfMixed:
			secrets = append(secrets, f.before+f.secret)
		}
	}
	sorting.Strings(secrets)
	return slices.Compact(secrets)
}

func isNotLetter(r rune) bool { return !unicode.IsLetter(r) }

// isWord is true of text such as a project's name, which has no digits.
func isWord(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return isNotLetter(r) && !strings.ContainsRune("_-. ", r) })
}
