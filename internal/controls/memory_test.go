package controls_test

import (
	"encoding/json"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
)

func denying(condition string) string {
	quoted, _ := json.Marshal(condition)
	return fmt.Sprintf(`{"default": "allow", "rules": [{"name": "r", "when": %s, "then": "deny"}]}`, quoted)
}

// ruledBy is the ruling on a call with these arguments, under a rule that denies it if the condition holds.
func ruledBy(t *testing.T, condition, args string) *eventlog.Ruled {
	s := newSession(t, denying(condition))
	s.turn("write " + args)
	return s.last.Ruling
}

func allocatedBy(do func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	do()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestAConditionIsStoppedBeforeItTakesTooMuchMemory(t *testing.T) {
	chain := func(start, link string, times int) string { return start + strings.Repeat(link, times) }
	const tenfold = `.replace("a", "aaaaaaaaaa")`
	thousand, million := chain(`"a"`, tenfold, 3), chain(`"a"`, tenfold, 6)
	for name, condition := range map[string]string{
		"replace":             chain(`"a"`, tenfold, 10) + `.size() > 0`,
		"replace of nothing":  million + `.replace("", ` + million + `) != ""`,
		"passed over by ||":   chain(`"a"`, tenfold, 10) + `.size() > 0 || true`,
		"join":                million + `.split("").join(` + million + `) != ""`,
		"split":               chain(`"a"`, tenfold, 7) + `.split("").size() > 0`,
		"+ on text":           chain(`[args.text]`, `.map(s, s + s)`, 40) + `.size() > 0`,
		"+ on bytes":          chain(`[b"ab"]`, `.map(s, s + s)`, 40) + `.size() > 0`,
		"+ on lists":          chain(`[[1]]`, `.map(l, l + l)`, 40) + `.exists(l, runs("ls", dyn(l)))`,
		"shared lists":        `"%s".format(` + chain(`[dyn(1)]`, `.map(l, dyn([l, l]))`, 40) + `) != ""`,
		"shared maps":         `args[` + chain(`[dyn(1)]`, `.map(m, dyn({1: m, 2: m}))`, 40) + `]`,
		"optMap":              chain(`optional.of(`+million+`)`, `.optMap(s, [s, s, s, s, s, s, s, s].join())`, 3) + `.hasValue()`,
		"nested macros":       `[` + thousand + `.split("")].exists(l, l.map(a, l.map(b, l.map(c, ` + thousand + `))).size() > 0)`,
		"many copies":         `[` + million + `].exists(s, ` + thousand + `.split("").map(a, s.upperAscii()).size() > 0)`,
		"format's precision":  thousand + `.replace("a", "%.999999f").format(` + thousand + `.split("").map(a, 1.0)) != ""`,
		"quote":               chain("", `strings.quote(`, 30) + chain(`"a"`, `)`, 30) + ` != ""`,
		"a repeating pattern": `args.text.matches(` + thousand + `.replace("a", "(?:abc){1000}"))`,
		"a pattern's classes": `args.text.matches(` + chain(`"a"`, tenfold, 5) + `.replace("a", "\\pL"))`,
	} {
		var ruling *eventlog.Ruled
		allocated := allocatedBy(func() { ruling = ruledBy(t, condition, `{"text":"a"}`) })
		if ruling.Verdict != eventlog.VerdictAsk || !ruling.Undecided || !strings.Contains(ruling.Message, "more memory than the 64 MiB") {
			t.Errorf("%s: %+v", name, ruling)
		}
		if allocated > 400<<20 { // this counts garbage too
			t.Errorf("%s allocated %d MiB", name, allocated>>20)
		}
	}
}

func TestAConditionCannotUseItsMemoryOverAndOverWithoutEnd(t *testing.T) {
	const condition = `args.text.split("").exists(a, args.text.replace("", args.text) == a)`
	ruling := ruledBy(t, condition, `{"text":"`+strings.Repeat("a", 5000)+`"}`)
	if !ruling.Undecided || !strings.Contains(ruling.Message, "works through more than") {
		t.Errorf("%+v", ruling)
	}
}

func TestAConditionThatWouldTakeTooMuchMemoryToCompileIsRefused(t *testing.T) {
	for condition, want := range map[string]string{
		`tool.matches("` + strings.Repeat("(?:abc){1000}", 500) + `")`:       "a regular expression needs more memory",
		`[1]` + strings.Repeat(`.map(m, {m: m})`, 40) + `.size() > 0`:        "nests lists and maps too deeply",
		`args.?a` + strings.Repeat(`.optMap(s, s)`, 10) + `.hasValue()`:      "too long an expression",
		strings.Repeat(`[].exists(a, `, 9) + `true` + strings.Repeat(`)`, 9): "more than 8 macros",
	} {
		if _, err := controls.Parse([]byte(denying(condition))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s: the error is %v", condition, err)
		}
	}
}

func TestOrdinaryConditionsWorkOnLargeArguments(t *testing.T) {
	text := strings.Repeat("Some line of a file that is being written, at a usual width.\n", 100_000) + "DROP TABLE"
	args, _ := json.Marshal(map[string]any{"text": text, "items": make([]int, 50_000)})
	for _, condition := range []string{
		strings.Repeat(`args.text.lowerAscii().endsWith("x") || `, 20) + `args.text.lowerAscii().contains("drop table")`,
		`args.text.replace("\n", " ").replace("  ", " ").trim().indexOf("DROP") > 0`,
		`args.text.split("\n").filter(line, line != "").map(line, line.upperAscii()).join(";").endsWith("TABLE")`,
		`(tool + args.text).substring(5).matches("TABLE$") && tool.matches("^\\pL{1,200}$")`,
		`"%s: %s".format([tool, args.text]).size() > 0`,
		`(args.items + args.items).map(n, n + 1).all(n, n in [1, 2])`,
	} {
		if ruling := ruledBy(t, condition, string(args)); ruling.Verdict != eventlog.VerdictDeny {
			t.Errorf("%.80s: %+v", condition, ruling)
		}
	}
}
