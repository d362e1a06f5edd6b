package playback

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/internal/sorting"
)

// kind is a sort of value that can change between two honest runs. Patterns find the values by their form alone.
// Whether one may really change is decided in allow.go, from both values and their place.
type kind byte

const (
	kindNamed   kind = iota + 1 // what a pattern of the user's matches
	kindFolder                  // the working folder, or that of a client's settings
	kindTemp                    // a path in the folder for temporary files
	kindID                      // a generated id
	kindState                   // what a client says of its own state, such as a counter
	kindClock                   // a date or a time
	kindTiming                  // how long a tool took
	kindPort                    // that of a loopback address
	kindAddress                 // where an object is in memory
)

// kindNames are for the report of what has differed.
var kindNames = map[kind]string{
	kindNamed: "what you chose to ignore", kindFolder: "the working folder", kindTemp: "temporary paths", kindID: "generated ids",
	kindState: "what the client says of its machine and its counters", kindClock: "the current date or time",
	kindTiming: "how long tools took", kindPort: "loopback ports", kindAddress: "addresses in memory",
}

// variable is a value of some kind in a text.
type variable struct {
	kind       kind
	start, end int
	value      string
	// label is what comes before the value on its line, in lower case.
	label  string
	author author
}

// scanned is a text with its variables taken out.
type scanned struct {
	// shape is the text with a mark in the place of each variable, and without what the user's patterns match.
	shape     string
	variables []variable
	named     []variable
}

// pattern finds the values of one kind. If it has groups, the values are those.
type pattern struct {
	kind kind
	*regexp.Regexp
}

const (
	weekday      = `(?:(?:Mon|Tues?|Wed(?:nes)?|Thu(?:rs)?|Fri|Sat(?:ur)?|Sun)(?:day)?,? )?`
	month        = `(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?|Sep(?:tember)?|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)`
	timeForm     = `\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AP]M)?(?:Z| ?[+-]\d\d:?\d\d| (?:UTC|GMT|[A-Z]{1,2}[SD]T|CET))?`
	dateForm     = `(?:\d{4}[-/]\d\d[-/]\d\d|\d\d?/\d\d?/\d{4}|` + month + ` +\d\d?(?:st|nd|rd|th)?(?:,? \d{4})?|\d\d? ` + month + `,? \d{4})`
	durationForm = `((?:\d+m)?\d+(?:\.\d+)? ?(?:[mµun]?s|secs?|(?:milli)?seconds?))\b`
	// systemTemp matches the folders for temporary files on Linux, macOS and Windows.
	systemTemp = `(?:/private)?(?:/var/folders/[\w+-]+/[\w+-]+/T|/var/tmp|/tmp)|[A-Za-z]:\\Users\\[^\\]+\\AppData\\Local\\Temp`
)

// builtIn are tried in order on each line that has a digit, or a mark that their values can follow. An earlier pattern
// hides its values from the later ones.
var builtIn = []pattern{
	{kindState, regexp.MustCompile(`^(?:Chunk ID|chunk_id): ([0-9a-f]{6})$|^(?:Original token count|original_token_count): (\d+)$|` +
		`<total_tokens>(\d+) tokens left|(?:subagent|<usage>total)_tokens(?:: |>)(\d+)|duration_ms(?:: |>)(\d+)</(?:usage|duration_ms)>`)},
	// A time counts only in a phrase with no other subject than the tool, or in the summary of a test runner or of time(1).
	{kindTiming, regexp.MustCompile(`(?i)(?:(?:^|[,;.(] ?)(?:took|elapsed(?: time)?|wall time|(?:done|finished|built) in)[:= ]+|` +
		`\b\d+ (?:passed|failed|skipped|deselected|errors?|warnings?|tests?) in |^(?:ok|FAIL) *\t\S+\t|--- (?:PASS|FAIL|SKIP): \S+ \(|` +
		`^(?:real|user|sys)\t|^Time: {2,})` + durationForm + `|` +
		`^(?:took|(?:took|elapsed|wall_time)_(?:[mun]?s|secs?|seconds)): (\d+(?:\.\d+)?(?:e-\d+)?)$|^elapsed: (\d+\.\d+(?:e-\d+)?)$`)},
	{kindAddress, regexp.MustCompile(` at (0x[[:xdigit:]]{6,16})>`)},
	// A hexadecimal number of 40 digits or more is a checksum or a commit, and so says something about the content. So does a
	// line of md5sum, which the empty group passes over.
	{kindID, regexp.MustCompile(`[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}|\b(?:[a-z]{2,10}[_-])+[[:alnum:]]{16,}\b|` +
		`^[0-9a-f]{32}  ()|\b[0-9a-f]{16,39}\b|\b[0-7][0-9A-HJKMNP-TV-Z]{25}\b|^\[\S+ (?:\(root-commit\) )?([0-9a-f]{7,12})\]|` +
		`(?i:` + runLabel + `)([[:alnum:]][\w-]{3,})`)},
	{kindPort, regexp.MustCompile(`(?:\blocalhost|\b127\.0\.0\.1|\[::1\]):(\d{5})\b`)},
	{kindClock, regexp.MustCompile(`\b` + weekday + dateForm + `(?:(?:T|,? +| at )` + timeForm + `(?: \d{4}\b)?(?: [+-]\d{4})?|\b)|\b` + timeForm + `\b|` +
		`\b[12]\d{9}(?:\d{3}|\.\d+)?\b`)},
}

// machine matches what Claude Code and Codex say about the machine and its repository. Any commit changes the latter,
// even the one that adds the recording.
var machine = []pattern{
	{kindState, regexp.MustCompile(`(?s)gitStatus:?\s+This is the git status at the start of the conversation(.*?)(?:\n# |</system-reminder>|$)`)},
	{kindState, regexp.MustCompile(`(?m)^ - (?:OS Version: ((?:Darwin|Linux|Windows) .+)|Platform: (darwin|linux|win32)$|Shell: (\S*sh|unknown)$)|` +
		`^x-anthropic-billing-header: (.+)`)},
	{kindState, regexp.MustCompile(`(?s)<environment_context>.*?<shell>([^<]+)<(?:.*?<timezone>([^<]+)<)?`)},
	{kindFolder, regexp.MustCompile(`((?:/[\w.@+-]+)+/\.(?:claude|codex))/(?:projects/[\w-]+/([[:xdigit:]-]{36})\.jsonl)?`)},
}

// runLabel is what a program writes before an id that only tells one of its runs from another.
const runLabel = `\b(?:run|session|request|trace|span|correlation|conversation|thread|invocation)[ _-]?(?:uu)?id\b["']?(?: is)?[:= ]+["']?`

// wrappers match the text that clients put into a user's message.
var wrappers = regexp.MustCompile(`(?s)<system-reminder>.*?</system-reminder>|<environment_context>.*?</environment_context>|` +
	`<task-notification>.*?</task-notification>|read the full transcript at: \S+`)

// rules say what may change, and hold the parts that have been read under them.
type rules struct {
	named  []*regexp.Regexp
	fields []string
	// tempRoot matches a folder for temporary files at the start of a path, and tempPath a whole path in one.
	tempRoot, tempPath *regexp.Regexp
	parts              map[partKey]*part
}

func newRules(config Config) (*rules, error) {
	r := &rules{fields: config.IgnoreFields, parts: map[partKey]*part{}}
	for _, text := range config.Ignore {
		named, err := regexp.Compile(text)
		if err != nil {
			return nil, fmt.Errorf("a pattern to ignore: %w", err)
		}
		if named.MatchString("") {
			return nil, fmt.Errorf("the pattern to ignore %q matches even an empty text", text)
		}
		r.named = append(r.named, named)
	}
	for _, field := range r.fields {
		if slices.Contains(strings.Split(field, "."), "") || isConversation(field) || strings.ContainsAny(field, "[*") {
			return nil, fmt.Errorf("cannot ignore the field %q: want a name such as temperature or tools.description, and not all messages", field)
		}
	}
	roots := systemTemp
	if own := strings.TrimRight(os.TempDir(), `/\`); len(own) > 1 {
		roots += "|" + regexp.QuoteMeta(own)
	}
	r.tempRoot = regexp.MustCompile(`^(?:` + roots + `)[/\\]`)
	r.tempPath = regexp.MustCompile(`(?:^|[^\w.])((?:` + roots + `)(?:[/\\][\w.+@-]*[\w+@-])+)`)
	return r, nil
}

// ignoresField reports whether the user has named the end of a path, such as "tools.description".
func (r *rules) ignoresField(path string) bool {
	return slices.ContainsFunc(r.fields, func(field string) bool { return path == field || strings.HasSuffix(path, "."+field) })
}

// labelled returns the leaf's text as patterns see it, which is after the name of its field.
func (l *leaf) labelled() string {
	if l.key == "" {
		return l.text
	}
	return l.key + ": " + l.text
}

// scan finds the leaf's variables.
func (l *leaf) scan() *scanned {
	if l.scanned != nil {
		return l.scanned
	}
	s := scanner{text: l.labelled(), author: l.author}
	s.rest = []byte(s.text)
	switch l.author {
	case byProgram:
		s.programs = [][]int{{0, len(s.text)}}
	case byUser:
		s.programs = wrappers.FindAllStringIndex(s.text, -1)
	default:
	}
	for _, named := range l.part.rules.named {
		s.find(pattern{kindNamed, named}, 0, len(s.text))
	}
	if l.author != byModel {
		s.findBuiltIn(l.part)
	}
	l.scanned = s.result()
	return l.scanned
}

type scanner struct {
	text   string
	author author
	// programs are the spans of the text that the program wrote.
	programs [][]int
	// rest is the text with zeros in the place of the variables that have been found.
	rest  []byte
	found []variable
}

func (s *scanner) findBuiltIn(in *part) {
	for _, span := range s.programs {
		for _, p := range machine {
			s.find(p, span[0], span[1])
		}
	}
	if in.folder != "" {
		// Claude Code also makes a folder's path into the name of another folder.
		for _, name := range []string{in.folder, notAlphanumeric.ReplaceAllString(in.folder, "-")} {
			for start := range wordsIn(s.text, name) {
				s.take(kindFolder, start, start+len(name))
			}
		}
	}
	const longLine = 8 << 10
	start := 0
	for line := range strings.Lines(s.text) {
		isEncoded := len(line) > longLine && !strings.Contains(line, " ") // An image is slow to search, and has nothing to find.
		if end := start + len(strings.TrimRight(line, "\r\n")); !isEncoded && strings.ContainsAny(line, `0123456789/\:[`) {
			s.find(pattern{kindTemp, in.rules.tempPath}, start, end)
			for _, p := range builtIn {
				s.find(p, start, end)
			}
		}
		start += len(line)
	}
}

var notAlphanumeric = regexp.MustCompile(`[^[:alnum:]]`)

func (s *scanner) find(p pattern, start, end int) {
	for _, match := range p.FindAllSubmatchIndex(s.rest[start:end], -1) {
		spans := slices.DeleteFunc(slices.Clone(match[2:]), func(at int) bool { return at < 0 })
		if len(spans) == 0 {
			spans = match[:2]
		}
		for span := range slices.Chunk(spans, 2) {
			s.take(p.kind, start+span[0], start+span[1])
		}
	}
}

// take notes a variable, unless it overlaps another.
func (s *scanner) take(k kind, start, end int) {
	const labelSize = 48
	if start == end || slices.Contains(s.rest[start:end], 0) {
		return
	}
	clear(s.rest[start:end])
	label := s.text[max(start-labelSize, 0):start]
	label = strings.ToLower(label[strings.LastIndexByte(label, '\n')+1:])
	s.found = append(s.found, variable{k, start, end, s.text[start:end], label, s.author})
}

func (s *scanner) result() *scanned {
	if len(s.found) == 0 && !strings.Contains(s.text, "\x00") {
		return &scanned{shape: s.text}
	}
	sorting.Func(s.found, func(a, b variable) int { return cmp.Compare(a.start, b.start) })
	var shape strings.Builder
	result, from := new(scanned), 0
	keep := func(text string) { shape.WriteString(strings.ReplaceAll(text, "\x00", "\x00\x00")) } // No text can pass for a mark.
	for _, v := range s.found {
		keep(s.text[from:v.start])
		from = v.end
		if v.kind == kindNamed {
			result.named = append(result.named, v)
			continue
		}
		if slices.ContainsFunc(s.programs, func(span []int) bool { return span[0] <= v.start && v.end <= span[1] }) {
			v.author = byProgram
		}
		shape.Write([]byte{0, byte(v.kind)})
		result.variables = append(result.variables, v)
	}
	keep(s.text[from:])
	result.shape = shape.String()
	return result
}
