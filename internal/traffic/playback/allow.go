package playback

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// These match the end of a variable's label.
var (
	saysNow = regexp.MustCompile(`(?:\btoday(?:['’]s date)?|\bcurrent[ _]?(?:utc |local )?(?:date|time|day|date(?: and |/)?time|timestamp)|` +
		`\b(?:the (?:date|time)|it) is now|(?:^|[^\w ] ?|\btime )now)(?: \(\w+\))?(?: is |["']?[:=>] ?["']?)$|^now $`)
	saysRun = regexp.MustCompile(runLabel + `$|(?:^|[^\w ] ?)(?:run|session|request|trace)[:=]? $`)
	// saysHandle is how Codex names a command that still runs, and how git names the commit that it has made.
	saysHandle   = regexp.MustCompile(`process running with session id $|^session_id: $|^\[\S+ (?:\(root-commit\) )?$`)
	saysChecksum = regexp.MustCompile(`(?:sha-?\d*|md5|checksum|digest|hash|fingerprint)(?:sum)?\W+$`)
	// asksAbout is a label such as "look up the request id ", where the id is the subject of a sentence.
	asksAbout = regexp.MustCompile(`\w ` + runLabel + `$`)
)

// allows reports whether a variable of the recording may have the live request's value, and notes what has changed.
func (c *comparison) allows(was, now variable) bool {
	if was.value != now.value {
		c.differed = append(c.differed, was.kind)
	}
	c.statesFolder = c.statesFolder || was.kind == kindFolder && was.author == byProgram
	if was.kind == kindTemp {
		return c.allowsPath(was.value, now.value)
	}
	if was.value == now.value {
		return was.kind != kindID && was.kind != kindPort || c.values.bind(was.value, now.value)
	}
	switch was.kind {
	case kindState, kindAddress:
		c.measured = true
		return was.author != byUser
	case kindTiming:
		c.measured = true
		return was.author == byTool
	case kindClock:
		return c.allowsClock(was, now)
	case kindID:
		return c.allowsID(was, now) && c.rename(was.value, now.value)
	case kindPort:
		const firstRandom = 32768 // Systems hand out the ports from here on, and people choose lower ones.
		return min(number(was.value), number(now.value)) >= firstRandom && c.rename(was.value, now.value)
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

// allowsClock lets a date or a time change only if both runs read it off the clock. A day that the user names is what the
// user asks about, even if it is today.
func (c *comparison) allowsClock(was, now variable) bool {
	const old = 48 * time.Hour
	c.changed = true
	isNow := saysNow.MatchString(was.label)
	hasSeconds := strings.Count(was.value, ":") > 1 && strings.Count(now.value, ":") > 1
	if was.author == byUser && !isNow && !hasSeconds {
		return false
	}
	// An old recording may come from another time zone, and its dates cannot be mistaken for today's.
	isOld := c.live.at.Sub(c.recorded.at) > old && !onlyTime.MatchString(was.value)
	return readsClock(was.value, c.recorded, isNow || isOld) && readsClock(now.value, c.live, isNow)
}

// allowsID lets an id change if it names a run, or if a tool came up with it.
func (c *comparison) allowsID(was, now variable) bool {
	isGenerated := looksGenerated(was.value) || looksGenerated(now.value)
	switch {
	case c.isKnown(was, now):
		return true
	case was.author == byTool && saysHandle.MatchString(was.label) && handle.MatchString(was.value) && handle.MatchString(now.value):
	case !isGenerated || formOf(was.value) != formOf(now.value) || saysChecksum.MatchString(was.label):
		return false
	case was.author != byUser && saysRun.MatchString(was.label):
	case was.author == byTool || saysRun.MatchString(was.label) && !asksAbout.MatchString(was.label):
		c.doubtful = append(c.doubtful, was.value)
	default:
		return false
	}
	if was.author == byTool {
		c.given = append(c.given, change{was.value, now.value})
	}
	return true
}

// formOf returns what all the ids of one generator share, which is their length and any prefix such as "job_".
func formOf(id string) string {
	switch {
	case strings.Trim(id, "0-") == "": // It means that there is no id.
		return "none"
	case uuid.FindString(id) == id:
		return "uuid"
	}
	return idPrefix.FindString(id) + strconv.Itoa(len(id))
}

var (
	uuid     = regexp.MustCompile(`[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}`)
	handle   = regexp.MustCompile(`^[0-9a-f]+$`)
	idPrefix = regexp.MustCompile(`^(?:[a-z]+[_-])+`)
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
	// tempName matches the names that mktemp, Python and Rust make when they are given no prefix.
	tempName   = regexp.MustCompile(`^(?:tmp\.[[:alnum:]]{10}|tmp[a-z0-9_]{8}|\.tmp[[:alnum:]]{6})\b`)
	extension  = regexp.MustCompile(`\.[a-z]{1,5}$`)
	randomPart = regexp.MustCompile(`^\w{4,}$`)
	// jumbled matches a digit before a letter, or a capital after the start.
	jumbled    = regexp.MustCompile(`\d[[:alpha:]]|.[A-Z]`)
	longNumber = regexp.MustCompile(`\d{6,}`)
	hasDate    = regexp.MustCompile(`(?:^|\D)20\d\d(?:[01]\d(?:[0-3]\d)?)?(?:\D|$)`)
	// hasSubject matches a name such as order-1234567890.
	hasSubject = regexp.MustCompile(`(?i)(?:order|invoice|customer|account|payment|ticket|patient|booking|product|user)s?[-_]\d`)
)

// areGeneratedNames reports whether two names of files differ as those do that mktemp and its relatives make.
func areGeneratedNames(a, b string) bool {
	const usualDigits = 8 // The numbers in Go's names seldom have fewer.
	start, end := commonEnds(a, b)
	partA, partB := a[start:len(a)-end], b[start:len(b)-end]
	switch {
	case pytestFolder.MatchString(a) && pytestFolder.MatchString(b):
		return true
	case hasSubject.MatchString(a) || hasDate.MatchString(a) && hasDate.MatchString(b) && !uuid.MatchString(a):
		return false
	case uuid.ReplaceAllString(a, "*") == uuid.ReplaceAllString(b, "*"):
		return true
	case !randomPart.MatchString(partA) || !randomPart.MatchString(partB):
		return false
	case longNumber.ReplaceAllString(a, "*") == longNumber.ReplaceAllString(b, "*"):
		return max(len(longNumber.FindString(a)), len(longNumber.FindString(b))) >= usualDigits
	case tempName.MatchString(a) && tempName.MatchString(b) && !strings.HasPrefix(a[:start], "tmp_"):
		return tempName.ReplaceAllString(a, "") == tempName.ReplaceAllString(b, "")
	case extension.MatchString(a):
		return len(a) == len(b) && mixed.MatchString(partA) && mixed.MatchString(partB)
	}
	return len(a) == len(b) && (jumbled.MatchString(partA) || jumbled.MatchString(partB))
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
