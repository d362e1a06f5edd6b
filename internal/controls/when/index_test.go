package when_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls/subject"
	"github.com/agentlog/agentlog/internal/controls/when"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/idgen"
)

// session is a state whose calls a test makes up.
type session struct {
	testing.TB
	state *fold.State
}

func newSession(t testing.TB) *session {
	s := &session{t, fold.New("s")}
	s.apply(&eventlog.Started{Setup: eventlog.Setup{Folder: &eventlog.Folder{Path: "/app"}}}, &eventlog.UserSpoke{Content: eventlog.Text("yes")})
	return s
}

func (s *session) apply(bodies ...eventlog.Body) {
	for _, body := range bodies {
		if err := s.state.Apply(eventlog.Event{Head: eventlog.Head{Seq: s.state.Head().Seq + 1}, Body: body}); err != nil {
			s.Fatal(err)
		}
	}
}

// run adds a turn in which a call ran.
func (s *session) run(call *fold.Call) {
	n := s.state.Turn()
	id := idgen.Call("s", n, 1)
	s.apply(&eventlog.TurnBegan{Turn: n}, &eventlog.ModelAsked{Request: n},
		&eventlog.ModelReplied{Request: n, Content: eventlog.Content{{Call: &call.ToolCall}}}, &eventlog.ReplyCommitted{Calls: []string{id}},
		&eventlog.Ruled{Call: id, Verdict: eventlog.VerdictAllow}, &eventlog.CallStarted{Call: id},
		&eventlog.ToolReturned{Call: id, Outcome: call.Outcome, Content: call.Result}, &eventlog.TurnEnded{})
}

// restarted is the session as it is read back from a snapshot, with no index.
func (s *session) restarted() *session {
	snapshot, err := s.state.Snapshot()
	if err != nil {
		s.Fatal(err)
	}
	state, err := fold.Restore(snapshot)
	if err != nil {
		s.Fatal(err)
	}
	return &session{s.TB, state}
}

// judge gives a condition's result, or its error, as text.
func (s *session) judge(c *when.Condition, call *fold.Call, siblings ...*fold.Call) string {
	holds, err := c.Holds(&when.Scope{Subject: subject.Self(s.state), Call: call, Starting: len(siblings) > 0, Siblings: siblings})
	if err != nil {
		return fmt.Sprintf("error: %v (unfinished: %t)", err, errors.Is(err, when.ErrUnfinished))
	}
	return fmt.Sprint(holds)
}

func compile(t testing.TB, expression string) *when.Condition {
	c, err := when.Compile(expression)
	if err != nil {
		t.Fatalf("%s: %v", expression, err)
	}
	return c
}

// scanning is the same condition with its macros on a list that the index knows nothing of.
func scanning(expression string) string {
	return regexp.MustCompile(`\bcalls\.`).ReplaceAllString(expression, "[calls][0].")
}

func succeeded(tool, args string) *fold.Call {
	return &fold.Call{ToolCall: eventlog.ToolCall{Tool: tool, Args: args}, Stage: fold.StageClosed, Outcome: eventlog.OutcomeOK}
}

// maker makes up calls and conditions.
type maker struct {
	*rand.Rand
	values []string // the few that this session's arguments have, so that they often meet
	gaps   int      // in a hundred fields, how many are missing
}

var (
	longText  = strings.Repeat("x", 70_000)
	allValues = [][]string{
		{`1`, `1.0`, `"1"`, `2`}, {`0`, `-0.0`, `null`, `false`}, {`true`, `false`, `"true"`}, {`"a"`, `"A"`, `"b"`, `""`},
		{`9007199254740992`, `9007199254740993`, `9007199254740994`, `9007199254740992.0`, `9007199254740991`},
		{`9223372036854775807`, `9223372036854775806`, `9223372036854775808`, `-9223372036854775808`},
		{`[1, "a"]`, `[1.0, "a"]`, `["a", 1]`, `[]`, `{}`, `"a"`, `1`}, {`["a", "b"]`, `["ab"]`, `[["a"], "b"]`, `[["a", "b"]]`, `"b"`},
		{`{"k": 1, "j": [null]}`, `{"j": [null], "k": 1.0}`, `{"k": 2}`, `{"k": 9007199254740993}`, `{"k": 9007199254740994}`, `"k"`},
		{`"` + longText + `a"`, `"` + longText + `b"`, `"a"`},
	}
)

func newMaker(seed uint64) maker {
	m := maker{Rand: rand.New(rand.NewPCG(seed, 0))} //nolint:gosec // it must repeat
	m.values, m.gaps = allValues[m.IntN(len(allValues))], []int{0, 0, 5, 30}[m.IntN(4)]
	return m
}

func (m maker) one(of ...string) string { return of[m.IntN(len(of))] }

func (m maker) object(names ...string) string {
	var fields []string
	for _, name := range names {
		switch {
		case m.IntN(100) < m.gaps:
		case name == "in":
			fields = append(fields, `"nested": `+m.object("x"))
		default:
			fields = append(fields, fmt.Sprintf("%q: %s", name, m.one(m.values...)))
		}
	}
	return "{" + strings.Join(fields, ", ") + "}"
}

func (m maker) call() *fold.Call {
	call := succeeded(m.one("a", "a", "b", "c"), m.object("x", "y", "in"))
	call.Result, call.Turn = eventlog.Text(m.object("x")), m.IntN(20)
	if m.IntN(4) == 0 {
		call.Outcome = eventlog.OutcomeError
	}
	if m.IntN(400) < m.gaps {
		call.Args, call.Result = "{", eventlog.Text("no JSON")
	}
	return call
}

func (m maker) siblings() (siblings []*fold.Call) {
	for range max(0, m.IntN(6)-2) {
		sibling := m.call()
		if m.IntN(2) == 0 {
			sibling.Stage, sibling.Outcome, sibling.Result = fold.StageRunning, "", nil
		}
		siblings = append(siblings, sibling)
	}
	return siblings
}

func (m maker) field(of string) string {
	return of + m.one(".x", ".x", `["x"]`, ".y", ".nested.x", `["nested"].x`, ".x.k", ".?x", `.?y.orValue(1)`, "")
}

// clause is about the call c. In it, outer is an expression from outside the macro.
func (m maker) clause(c, outer string) string {
	equals := m.one(" == ", " == ", " == ", " != ")
	left, right := m.field(c+m.one(".args", ".args", ".args", ".result")), m.one(m.field("args"), m.field("args"), outer, m.one(m.values[len(m.values)-1], "1", "1u"))
	switch m.IntN(10) {
	case 0, 1:
		return c + m.one(`.tool == "a"`, `.tool != "a"`, `.tool in ["a", "b"]`, `.tool == tool`, `.tool in [tool, "b"]`, `.tool == "none"`)
	case 2:
		return m.one(c+".ok", "!"+c+".ok", "has("+c+".args.x)", c+".args.y", "type("+c+".args.x) == string", c+".args.exists(k, k == 'y')")
	case 3:
		return m.one("has(args.x)", "args.y", `tool == "a"`, "true", c+".turn < turn", c+".args.x < args.x", c+".args.exists(k, args[k] == 1)")
	case 4:
		return "dyn(" + left + ") in " + m.one("args.x", "[args.x, args.y]", "[]", "[dyn("+outer+")]")
	case 5, 6:
		left, right = right, left
	}
	return "dyn(" + left + ")" + equals + "dyn(" + right + ")"
}

func (m maker) test(c, outer string, depth int) string {
	switch n := m.IntN(10); {
	case depth == 0 || n == 0:
		return m.clause(c, outer)
	case n == 1:
		return "!(" + m.test(c, outer, depth-1) + ")"
	case n == 2 && depth > 1:
		return m.condition(m.one("d", c), c+".args.x", 1)
	case n < 5:
		return "(" + m.test(c, outer, depth-1) + " || " + m.test(c, outer, depth-1) + ")"
	}
	return "(" + m.test(c, outer, depth-1) + " && " + m.test(c, outer, depth-1) + ")"
}

// condition shows much of a macro's result, since a key that is not in a map is quoted in the error.
func (m maker) condition(c, outer string, depth int) string {
	list := "calls"
	for m.IntN(3) == 0 {
		list += fmt.Sprintf(".filter(%s, %s)", c, m.test(c, outer, depth-1))
	}
	test := c + ", " + m.test(c, outer, depth)
	switch m.IntN(7) {
	case 0:
		return fmt.Sprintf("{0: true}[size(%s.filter(%s))]", list, test)
	case 1:
		return fmt.Sprintf(`{"": true}[%s.filter(%s).map(e, string(e.turn)).join(" ")]`, list, test)
	case 2:
		return fmt.Sprintf(`{"": true}[%s.map(%s, string(%s.%s)).join(" ")]`, list, test, c, m.one("turn", "args.y"))
	case 3:
		return fmt.Sprintf("%s.filter(%s)%s.ok", list, test, m.one("[0]", "[1]", ".last().value()"))
	}
	return fmt.Sprintf("%s.%s(%s)", list, m.one("exists", "all", "exists_one"), test)
}

var seeds = flag.Uint("seeds", 500, "how many conditions to make up")

func TestALookupGivesWhatAScanGives(t *testing.T) {
	seen := map[string]int{}
	for seed := range uint64(*seeds) {
		m := newMaker(seed)
		if len(m.values[0]) > len(longText) && seed%8 != 0 { // these are slow
			continue
		}
		expression := m.condition("c", "args.y", m.IntN(3)+1)
		if m.IntN(5) == 0 {
			expression = "[args.x, args.y].exists(p, " + m.condition("c", "p", 2) + ")"
		}
		s, lookup, scan := newSession(t), compile(t, expression), compile(t, scanning(expression))
		for turn := range 16 {
			call, siblings, judged := m.call(), m.siblings(), s
			if turn%8 == 7 {
				judged = s.restarted()
			}
			got, want := judged.judge(lookup, call, siblings...), s.judge(scan, call, siblings...)
			if got != want {
				t.Fatalf("seed %d, turn %d: %s\n got %s\nwant %s", seed, turn, expression, got, want)
			}
			seen[want[:4]]++
			for range m.IntN(4) {
				s.run(m.call())
			}
		}
	}
	if min(seen["true"], seen["fals"], seen["erro"]) < int(*seeds) {
		t.Errorf("the results are lopsided: %v", seen)
	}
}

func TestNamesInALookupMeanWhatTheyDoInAScan(t *testing.T) {
	s := newSession(t)
	s.run(succeeded("a", `{"x": 1}`))
	s.run(succeeded("b", `{"x": 2}`))
	for _, expression := range []string{
		`[[{"tool": "z"}]].exists(calls, calls.exists(c, c.tool == "z"))`,
		`[[{"tool": "z"}]].exists(calls, .calls.exists(c, c.tool == "b"))`,
		`calls.exists(args, args.args.x == .args.x && args.tool == "b")`,
		`calls.exists(c, {c.turn: 1} == {turn + 2: 1} && c.tool == "b") && !calls.exists(c, {c.turn: 1} == {turn + 3: 1})`,
		`calls.exists(calls, calls.tool == "b")`,
		`[2].exists(double, calls.exists(c, c.args.x == double))`,
		`calls.exists(c, [c.args.x].exists(c, c == args.x))`,
		`calls.filter(c, c.tool == "b") == [calls[1]]`,
		`calls.map(c, c.ok, c.args).exists(c, c.x == args.x)`,
		`calls.exists(c, {c.args.x > 1: 1.0} == {args.x > 1: 1.0} && c.tool == "b")`,
		`!calls.exists(c, c.args.x / 0.0 * 0.0 == args.x / 0.0 * 0.0)`, // NaN is not equal to itself
		`calls.exists(c, ` + strings.Repeat("c.ok && ", 20) + `c.args.x == 2) && !calls.exists(c, ` + strings.Repeat("c.ok && ", 20) + `c.args.x == 3)`,
	} {
		if got := s.judge(compile(t, expression), succeeded("b", `{"x": 2}`)); got != "true" {
			t.Errorf("%s: %s", expression, got)
		}
	}
}

func TestALookupKnowsAFileByEachOfItsNames(t *testing.T) {
	s := newSession(t)
	for _, path := range []string{"/app/a.go", "b.go", "/other/c.go"} {
		s.run(succeeded("read_file", `{"path": "`+path+`"}`))
	}
	for _, expression := range []string{
		`writes.all(p, calls.exists(c, c.tool == "read_file" && c.args.path == p))`,
		`paths.all(p, !calls.all(c, p != c.args.path))`,
		`calls.filter(c, c.args.path in writes).size() == 1`,
	} {
		for path, want := range map[string]string{"a.go": "true", "/app/a.go": "true", "/app/b.go": "true", "c.go": "false"} {
			call := succeeded("write_file", `{"path": "`+path+`"}`)
			if got, scanned := s.judge(compile(t, expression), call), s.judge(compile(t, scanning(expression)), call); got != want || scanned != want {
				t.Errorf("%s on %s: a lookup gives %s and a scan %s; want %s", expression, path, got, scanned, want)
			}
		}
	}
}

// The count of allocations stands for the work, since each call that a macro looks at takes some.
func TestTheUsualFormsCostTheSameAtEveryTurn(t *testing.T) {
	sessions := map[int]*session{100: newSession(t), 1000: newSession(t)}
	for turns, s := range sessions {
		for i := range turns {
			s.run(succeeded([]string{"get", "refund"}[i%2], fmt.Sprintf(`{"order": %d, "shop": "one", "item": {"id": "%d"}}`, i/2, i/2)))
		}
	}
	for _, expression := range []string{
		`calls.exists(c, c.tool == "refund" && c.ok && c.args.order == args.order)`,
		`calls.exists(c, args["order"] == c.args["order"] && "refund" == c.tool)`,
		`calls.exists(c, c.tool in ["get", "refund"] && c.args.shop == args.shop && c.args.item.id == args.item.id)`,
		`calls.exists(c, c.tool == tool && c.args == args)`,
		`calls.exists(c, c.args.order == args.order && c.turn < turn)`,
		`calls.exists(c, c.tool == "refund" && !c.ok) || calls.exists(c, c.tool == "none")`,
		`calls.exists(c, has(c.args.coupon) && has(args.order) && c.args.coupon == args.order)`,
		`calls.exists(c, c.tool == "refund" && c.args.coupon == args.order)`,
		`calls.exists(c, c.args.order in [args.order, args.order + 1] && !c.ok)`,
		`[1, 2].all(n, calls.exists(c, c.args.order == args.order + n))`,
		`paths.exists(p, calls.exists(c, has(c.args.shop) && c.args.shop == p))`,
		`calls.all(c, c.tool != "refund" || c.args.order != args.order)`,
		`calls.all(c, !(c.tool == "refund" && c.args.order == args.order))`,
		`calls.exists_one(c, c.tool == "refund") || calls.exists_one(c, c.args.order == args.order)`,
		`size(calls.filter(c, c.tool == "refund" && c.ok)) > 3`,
		`calls.filter(c, c.args.shop == args.shop).last().value().ok`,
		`calls.filter(c, c.tool == "refund").filter(d, d.ok).filter(c, c.args.order == args.order).size() > 0`,
		`calls.filter(c, c.tool == "refund").all(c, c.args.order != args.order)`,
		`"one" in calls.map(c, c.tool == "get" && c.args.order == args.order, c.args.shop)`,
	} {
		lookup, scan := compile(t, expression), compile(t, scanning(expression))
		for _, args := range []string{`{"order": 40, "shop": "one", "item": {"id": "40"}}`, `{"order": -5, "shop": "two", "path": "x", "item": {"id": ""}}`, `{}`} {
			call, sibling, work := succeeded("refund", args), succeeded("get", args), map[int]float64{}
			for turns, s := range sessions {
				if got, want := s.judge(lookup, call, sibling), s.judge(scan, call, sibling); got != want {
					t.Errorf("%s on %s: got %s, want %s", expression, args, got, want)
				}
				work[turns] = testing.AllocsPerRun(5, func() { s.judge(lookup, call, sibling) })
			}
			if scans := args == `{}` && strings.Contains(expression, "< turn"); !scans && work[1000] > 2*work[100]+50 {
				t.Errorf("%s on %s allocates %v", expression, args, work)
			}
		}
	}
}

func TestALongSessionDoesNotComeToTheLimitOnCost(t *testing.T) {
	s, order := newSession(t), strings.Repeat("0", 50_000) // comparing two of these takes 5,000 units
	for i := range 2500 {
		s.run(succeeded("refund", fmt.Sprintf(`{"order": "%d"}`, i)))
	}
	expression := `calls.exists(c, c.tool == "refund" && args.text == args.text && c.args.order == args.order)`
	call := succeeded("refund", `{"order": "new", "text": "`+order+`"}`)
	if got := s.judge(compile(t, scanning(expression)), call); !strings.Contains(got, "cost limit") {
		t.Errorf("a scan gives %s", got)
	}
	for _, s := range []*session{s, s, s.restarted()} {
		if got := s.judge(compile(t, expression), call); got != "false" {
			t.Errorf("a lookup gives %s", got)
		}
	}
}

func TestTheLimitsAreTheSameWithAnIndexThatIsKeptAndWithANewOne(t *testing.T) {
	const thousand = `"a".replace("a", "aaaaaaaaaa").replace("a", "aaaaaaaaaa").replace("a", "aaaaaaaaaa")`
	s := newSession(t)
	s.run(succeeded("write", `{"text": "`+strings.Repeat("a", 20_000)+`"}`))
	for range 3 {
		s.run(succeeded("write", `{"text": "a", "short": true}`))
	}
	call := succeeded("write", `{"text": "`+strings.Repeat("a", 60_000)+`"}`)
	for expression, want := range map[string]string{
		// The index gives up on the long text, and the condition itself still has room for it.
		`calls.exists(c, c.args.text.replace("a", ` + thousand + `).size() > 1000)`:                              "true",
		`calls.exists(c, c.args.text.replace("a", c.args.text).size() > 1000)`:                                   "more memory",
		`calls.exists(c, c.args.text.split("").exists(a, c.args.text.contains("bbbbbbbbbbbbbbbbbbbb")))`:         "cost limit",
		`calls.filter(c, c.args.text.replace("a", ` + thousand + `).size() <= 1000 && c.args.short).size() == 3`: "true",
		`calls.exists(c, c.args.text.contains(c.args.text) && c.args.text != "a")`:                               "true",
		// A scan never comes to the clause that is too large.
		`calls.exists(c, c.turn > turn + 9 && c.args.text == args.text.replace("a", args.text))`: "false",
		`args.text.split("").exists(a, calls.exists(c, c.args.text == args.text))`:               "cost limit",
	} {
		for _, s := range []*session{s, s, s.restarted()} {
			if got := s.judge(compile(t, expression), call); !strings.Contains(got, want) {
				t.Errorf("%s: got %s, want %s", expression, got, want)
			}
		}
	}
}

func TestTheIndexIsInNoSnapshotAndStaysSmallUnderManyConditions(t *testing.T) {
	s := newSession(t)
	for i := range 100 {
		s.run(succeeded("get", fmt.Sprintf(`{"order": %d}`, i)))
	}
	before, _ := s.state.Snapshot()
	heap := liveHeap()
	for i := range 1000 { // 100,000 entries, if all were kept
		if got := s.judge(compile(t, fmt.Sprintf("calls.exists(c, c.args.order == args.order + %d)", i)), succeeded("get", `{"order": 0}`)); got != fmt.Sprint(i < 100) {
			t.Fatalf("condition %d gives %s", i, got)
		}
	}
	if grown := liveHeap() - heap; grown > 5<<20 {
		t.Errorf("the heap has grown by %d bytes", grown)
	}
	if after, _ := s.state.Snapshot(); string(before) != string(after) {
		t.Error("judging has changed the snapshot")
	}
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc) //nolint:gosec // it is far below the limit
}
