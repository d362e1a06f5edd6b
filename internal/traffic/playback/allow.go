package playback

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// These match the end of a variable's label.
var (
	saysNow = regexp.MustCompile(`(?:\btoday(?:['’]s date)?|\bcurrent[ _]?(?:utc |local )?(?:date|time|day|date(?: and |/)?time|timestamp)|` +
		`\b(?:the (?:date|time)|it) is now|(?:^|[^\w ] ?|\btime )now)(?: \(\w+\))?(?: is |["']?[:=>] ?["']?)$|^now $`)
	// In what the user says, "the date is" may well be about something else.
	saysNowInPrompt = regexp.MustCompile(`(?:(?:^|[.!] )(?:the (?:date|time) is|it is|now is)|(?:^|[.!] )\W*(?:date|time):|\btoday,?) $`)
	saysWhenItRan   = regexp.MustCompile(`(?:\btimestamp|\b(?:generated|started|finished|checked|fetched|retrieved|ran|run|built)[ _]?(?:at|on))\W+$`)
	saysHowLong     = regexp.MustCompile(`(?:\btook|elapsed\w*|latency\w*|\bduration|(?:duration|time|took)_?(?:[mun]?s|secs?|seconds|millis)|` +
		`\b(?:wall |run ?|total |response )time|^\W*time|^real|^user|^sys|(?:ed|done|built|ran|tests?) (?:in|after))\W+$`)
	saysLimit = regexp.MustCompile(`(?:timeout|limit|delay|interval|ttl|every|max|min|wait|sleep|expires)\w*(?: \w+)?\W+$`)
	saysRun   = regexp.MustCompile(runLabel + `$|(?:^|[^\w ] ?)(?:run|session|request|trace)[:=]? $`)
	// saysHandle is how Codex names a command that still runs, and how git names the commit that it has made.
	saysHandle   = regexp.MustCompile(`process running with session id $|^session_id: $|^\[\S+ (?:\(root-commit\) )?$`)
	saysChecksum = regexp.MustCompile(`(?:sha-?\d*|md5|checksum|digest)(?:sum)?\W+$`)
	saysSubject  = regexp.MustCompile(`(?:order|invoice|customer|account|payment|ticket|patient|booking|product|user)\w*(?: id| number)?(?: is)?\W+$`)
	// asksAbout is a label such as "look up the request id ", where the id is the subject of a sentence.
	asksAbout = regexp.MustCompile(`\w ` + runLabel + `$`)
)

// allows reports whether a variable of the recording may have the live request's value, and notes what has changed.
func (c *comparison) allows(was, now variable) bool {
	if was.kind == kindTemp {
		return c.allowsPath(was.value, now.value)
	}
	if was.value == now.value {
		return was.kind != kindID && was.kind != kindPort || c.values.bind(was.value, now.value)
	}
	switch was.kind {
	case kindState:
		c.measured = true
		return true
	case kindTiming:
		c.measured = true
		return allowsTiming(was, now)
	case kindClock:
		return c.allowsClock(was, now)
	case kindID:
		return c.allowsID(was, now) && c.rename(was.value, now.value)
	case kindPort:
		return (c.isKnown(was, now) || allowsPort(was, now)) && c.rename(was.value, now.value)
	default:
		c.allowsPath(was.value, now.value) // If the folders are temporary, a reply may also name what lies beside them.
		return c.rename(was.value, now.value)
	}
}

func (c *comparison) rename(was, now string) bool {
	c.changed = c.changed || was != now
	return c.values.bind(was, now)
}

// isKnown reports whether a tool has given the new value in place of the old one, or a reply has.
func (c *comparison) isKnown(was, now variable) bool {
	change := change{was.value, now.value}
	return c.known[change] || slices.Contains(c.given, change)
}

// allowsClock lets a date or a time change if the text says that it is the present one, or if both runs read it off the
// clock. A day that the user names is what the user asks about, even if it is today.
func (c *comparison) allowsClock(was, now variable) bool {
	c.changed = true
	hasSeconds := strings.Count(was.value, ":") > 1 && strings.Count(now.value, ":") > 1
	if (was.author != byUser || hasSeconds) && readsClock(was.value, c.recorded, c.live.at) && readsClock(now.value, c.live, c.live.at) {
		return true
	}
	c.doubtful = append(c.doubtful, was.value)
	switch {
	case saysNow.MatchString(was.label):
		return true
	case was.author == byUser:
		return false
	case was.author == byTool && hasSeconds && strings.Trim(was.label, "[ ") == "": // It is a line of a log.
		return true
	}
	return hasSeconds && saysWhenItRan.MatchString(was.label) || was.author == byProgram && saysNowInPrompt.MatchString(was.label)
}

func allowsTiming(was, now variable) bool {
	isFine := func(timing string) bool { // Nobody chooses such a time: it is measured.
		return strings.Contains(timing, ".") || slices.ContainsFunc([]string{"ms", "µs", "us", "ns"}, func(unit string) bool {
			return strings.HasSuffix(timing, unit)
		})
	}
	if was.author == byUser || saysLimit.MatchString(was.label) {
		return false
	}
	return saysHowLong.MatchString(was.label) || was.author == byTool && isFine(was.value) && isFine(now.value)
}

func allowsPort(was, now variable) bool {
	const firstRandom = 10_000 // Systems hand out ports above this, and people choose them below it.
	a, _ := strconv.Atoi(was.value)
	b, _ := strconv.Atoi(now.value)
	return min(a, b) >= firstRandom || was.author != byUser && !strings.Contains(was.label, "port") && strings.HasSuffix(was.label, ":")
}

// allowsID lets an id change if it names a run, or if a tool or the program came up with it.
func (c *comparison) allowsID(was, now variable) bool {
	switch {
	case c.isKnown(was, now):
		return true
	case was.author == byTool && saysHandle.MatchString(was.label):
	case !looksGenerated(was.value) && !looksGenerated(now.value) || saysChecksum.MatchString(was.label):
		return false
	case was.author != byUser && saysRun.MatchString(was.label):
	case was.author == byUser && (!saysRun.MatchString(was.label) || asksAbout.MatchString(was.label)):
		return false
	case was.author == byProgram && saysSubject.MatchString(was.label):
		return false
	default:
		c.doubtful = append(c.doubtful, was.value)
	}
	if was.author == byTool {
		c.given = append(c.given, change{was.value, now.value})
	}
	return true
}

var (
	uuid = regexp.MustCompile(`[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}`)
	// mixed matches a digit before a letter, or two changes of case. Words and serial numbers have neither.
	mixed = regexp.MustCompile(`\d[[:alpha:]]|[[:alpha:]]\d+[[:alpha:]]|[a-z][A-Z]{2}`)
)

func looksGenerated(id string) bool { return uuid.MatchString(id) || mixed.MatchString(id) }

// allowsPath lets two temporary paths differ in the names that were generated, and in no others.
func (c *comparison) allowsPath(was, now string) bool {
	rootWas, rootNow := c.rules.tempRoot.FindString(was), c.rules.tempRoot.FindString(now)
	isSlash := func(r rune) bool { return r == '/' || r == '\\' }
	namesWas, namesNow := strings.FieldsFunc(was[len(rootWas):], isSlash), strings.FieldsFunc(now[len(rootNow):], isSlash)
	if rootWas == "" || rootNow == "" || len(namesWas) != len(namesNow) || len(namesWas) == 0 {
		return false
	}
	for i, name := range namesWas {
		if name != namesNow[i] && !areGeneratedNames(name, namesNow[i]) || !c.rename(name, namesNow[i]) {
			return false
		}
	}
	return rootWas == rootNow || c.rename(rootWas+namesWas[0], rootNow+namesNow[0])
}

var (
	pytestFolder = regexp.MustCompile(`^pytest-(?:\d+|of-.+)$`)
	tempName     = regexp.MustCompile(`^\.?tmp`)
	extension    = regexp.MustCompile(`\.[a-z]{1,5}$`)
	randomPart   = regexp.MustCompile(`^\w{3,}$`)
	digitOrCase  = regexp.MustCompile(`\d|.[A-Z]`)
	longNumber   = regexp.MustCompile(`\d{6,}`)
	hasDate      = regexp.MustCompile(`(?:^|\D)20\d\d(?:[01]\d(?:[0-3]\d)?)?(?:\D|$)`)
)

// areGeneratedNames reports whether two names of files differ as those do that mktemp and its relatives make.
func areGeneratedNames(a, b string) bool {
	if pytestFolder.MatchString(a) && pytestFolder.MatchString(b) || uuid.ReplaceAllString(a, "*") == uuid.ReplaceAllString(b, "*") {
		return true
	}
	start, end := commonEnds(a, b)
	partA, partB := a[start:len(a)-end], b[start:len(b)-end]
	switch {
	case !randomPart.MatchString(partA) || !randomPart.MatchString(partB) || hasDate.MatchString(a) && hasDate.MatchString(b):
		return false
	case tempName.MatchString(a[:start]):
		return true
	case strings.Trim(partA+partB, "0123456789_") == "":
		return haveRandomNumbers(a, b)
	case extension.MatchString(a) || len(a) != len(b):
		return mixed.MatchString(partA) && mixed.MatchString(partB)
	}
	return digitOrCase.MatchString(partA) || digitOrCase.MatchString(partB)
}

// haveRandomNumbers tells the names that Go makes, whose numbers mostly have nine or ten digits, from those such as
// order-1234567.
func haveRandomNumbers(a, b string) bool {
	const usualDigits = 9
	numberA, numberB := longNumber.FindString(a), longNumber.FindString(b)
	if numberA == "" || numberB == "" {
		return false
	}
	prefix, _, _ := strings.Cut(a, numberA)
	isLong, isPlain := max(len(numberA), len(numberB)) >= usualDigits, !saysSubject.MatchString(strings.ToLower(prefix)+" ")
	if extension.MatchString(a) {
		return isLong && isPlain
	}
	return isLong || isPlain
}

// commonEnds returns how many bytes two texts share at their start, and how many more at their end.
func commonEnds(a, b string) (start, end int) {
	shorter := min(len(a), len(b))
	for start < shorter && a[start] == b[start] {
		start++
	}
	for start+end < shorter && a[len(a)-1-end] == b[len(b)-1-end] {
		end++
	}
	return start, end
}
