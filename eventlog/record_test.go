package eventlog_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	. "github.com/agentlog/agentlog/eventlog"
)

var (
	cost   = USD(0.25)
	author = Author{By: "b", Why: "w"}
)

// vocabulary pins the stored form of every kind. A change to a line here is a change of format.
var vocabulary = []struct {
	body Body
	want string
}{
	{&Started{
		Agent: "a", Setup: Setup{Model: "m", Prompt: "p"}, Policy: "{}", Goal: "g", Criteria: []string{"c"}, Constraints: []string{"k"}, Parent: "up",
		Labels: map[string]string{"z": "1", "$base64": "2"}, Origin: &Origin{Format: "f", Reads: []string{"r"}, HiddenCalls: true},
	}, `"started","body":{"agent":"a","model":"m","prompt":"p",` +
		`"policy":"{}","goal":"g","criteria":["c"],"constraints":["k"],"labels":{"$$base64":"2","z":"1"},"parent":"up","origin":{"format":"f","reads":["r"],"hidden_calls":true}}`},
	{&AgentChanged{Setup: Setup{Fallback: "f", Reviewer: "v", Checks: []Point{PointGoal}, Revisions: 3, Recipe: "r", Tools: []ToolDef{{
		Name: "t", Description: "d", Schema: "{}", Effect: EffectRead, Concurrent: true, Resource: "id", Timeout: 5, Validates: true, Reconciles: true, Ends: StopResult, Builtin: BuiltinOutput,
	}}}}, `"agent_changed","body":{"fallback":"f","reviewer":"v","tools":[{"name":"t","description":"d","schema":"{}","effect":"read","concurrent":true,` +
		`"resource":"id","timeout":5,"validates":true,"reconciles":true,"ends":"result","builtin":"output"}],"checks":["goal"],"revisions":3,"recipe":"r"}`},
	{&Forked{Parent: "p", Seq: 9, Hash: "h", Turn: 2}, `"forked","body":{"parent":"p","seq":9,"hash":"h","turn":2}`},
	{&Woke{}, `"woke","body":{}`},
	{&Checked{Point: PointAfterTool, Call: "c", Verdict: VerdictDeny, Outcome: OutcomeOK, Message: "m", Replaces: true, Content: Text("r")},
		`"checked","body":{"point":"after_tool","call":"c","verdict":"deny","outcome":"ok","message":"m","replaces":true,"content":[{"text":"r"}]}`},
	{&PauseRequested{Author: author}, `"pause_requested","body":{"by":"b","why":"w"}`},
	{&Resumed{Message: "m", Author: author}, `"resumed","body":{"message":"m","by":"b","why":"w"}`},
	{&StopRequested{Reason: StopKilled, Author: author}, `"stop_requested","body":{"reason":"killed","by":"b","why":"w"}`},
	{&Amended{Policy: "{}", Revokes: true, Author: author}, `"amended","body":{"policy":"{}","revokes":true,"by":"b","why":"w"}`},
	{&KillSwitched{On: true, Author: author}, `"kill_switched","body":{"on":true,"by":"b","why":"w"}`},
	{&Retried{Control: "k", Until: 7, Fallback: true}, `"retried","body":{"control":"k","until":7,"fallback":true}`},
	{&ReplyRejected{Control: "k", Message: "m"}, `"reply_rejected","body":{"control":"k","message":"m"}`},
	{&CheckAsked{Point: PointValidate, Call: "c", Limit: 3}, `"check_asked","body":{"point":"validate","call":"c","limit":3}`},
	{&CallHeld{Call: "c", Control: "k", Message: "m", Until: 7}, `"call_held","body":{"call":"c","control":"k","message":"m","until":7}`},
	{&CallCleared{Call: "c", Like: "b"}, `"call_cleared","body":{"call":"c","like":"b"}`},
	{&SentBack{Control: "k", Message: "m"}, `"sent_back","body":{"control":"k","message":"m"}`},
	{&Paused{Control: "k", Message: "m"}, `"paused","body":{"control":"k","message":"m"}`},
	{&Claimed{Rules: 1, WorkedUntil: 2, Clock: 3}, `"claimed","body":{"rules":1,"worked_until":2,"clock":3}`},
	{&Released{}, `"released","body":{}`},
	{&UserSpoke{Content: Content{{Text: "hi"}, {Media: &Media{Type: "image/png", Name: "n", URL: "u", Data: []byte{0, 255}}}}},
		`"user_spoke","body":{"content":[{"text":"hi"},{"media":{"type":"image/png","name":"n","url":"u","data":{"$base64":"AP8="}}}]}`},
	{&ContextAdded{Role: RoleTool, Content: Content{{Result: &ToolResult{Call: "c", Outcome: OutcomeOK, Content: Text("r")}}}, Pinned: true},
		`"context_added","body":{"role":"tool","content":[{"result":{"call":"c","outcome":"ok","content":[{"text":"r"}]}}],"pinned":true}`},
	{&ModelReplied{Request: 300, Model: "m", Finish: FinishLength, Usage: &Usage{Input: 70000, Output: 2, CacheRead: 3, CacheWrite: 4}, Cost: &cost, Content: Content{
		{Reasoning: &Reasoning{Text: "hm", Redacted: true}, Opaque: &Opaque{Provider: "p", Data: "sig"}}, {Call: &ToolCall{ID: "i", ProviderID: "p", Tool: "t", Args: `{"a":`}},
	}}, `"model_replied","body":{"request":300,"model":"m","content":[{"reasoning":{"text":"hm","redacted":true},"opaque":{"provider":"p","data":"sig"}},` +
		`{"call":{"id":"i","provider_id":"p","tool":"t","args":"{\"a\":"}}],"finish":"length","usage":{"input":70000,"output":2,"cache_read":3,"cache_write":4},"cost":250000000}`},
	{&ModelFailed{Request: -200, Model: "m", Error: "e", Fault: FaultTransient, RetryAfter: 9, Begun: true, Usage: &Usage{}, Cost: &cost},
		`"model_failed","body":{"request":-200,"model":"m","error":"e","fault":"passing","retry_after":9,"begun":true,"usage":{"input":0,"output":0},"cost":250000000}`},
	{&ToolReturned{Call: "c", Outcome: OutcomeError, Content: Text("r"), InDoubt: true, Hung: true},
		`"tool_returned","body":{"call":"c","outcome":"error","content":[{"text":"r"}],"in_doubt":true,"hung":true}`},
	{&ApprovalGiven{Call: "c", Digest: "d", Args: "{}", Message: "m", Standing: true, Author: author},
		`"approval_given","body":{"call":"c","digest":"d","granted":false,"args":"{}","message":"m","standing":true,"by":"b","why":"w"}`},
	{&DoubtResolved{Call: "c", Outcome: OutcomeUnknown, Author: author}, `"doubt_resolved","body":{"call":"c","outcome":"unknown","by":"b","why":"w"}`},
	{&UsageReported{Usage: &Usage{}, Cost: new(Money)}, `"usage_reported","body":{"usage":{"input":0,"output":0},"cost":0}`},
	{&Labelled{Labels: map[string]string{"k": ""}}, `"labelled","body":{"labels":{"k":""}}`},
	{&Noted{About: "a", Content: Text("n"), Cut: true}, `"noted","body":{"about":"a","content":[{"text":"n"}],"cut":true}`},
	{&TurnBegan{Turn: 1, Aside: true}, `"turn_began","body":{"turn":1,"aside":true}`},
	{&ModelAsked{Request: 1, Digest: "d", Model: "m", Estimate: 9}, `"model_asked","body":{"request":1,"digest":"d","model":"m","estimate":9}`},
	{&ReplyCommitted{Calls: []string{"c"}}, `"reply_committed","body":{"calls":["c"]}`},
	{&Ruled{Call: "c", Control: "rules.r", Verdict: VerdictStop, Message: "m", Reason: StopPolicy, Until: 7, Undecided: true},
		`"ruled","body":{"call":"c","control":"rules.r","verdict":"stop","message":"m","reason":"policy","until":7,"undecided":true}`},
	{&CallStarted{Call: "c", Effect: EffectWrite}, `"call_started","body":{"call":"c","effect":"write"}`},
	{&CallDoubted{Call: "c", Message: "m", Until: 7}, `"call_doubted","body":{"call":"c","message":"m","until":7}`},
	{&CallClosed{Call: "c", Control: "k", Outcome: OutcomeNotRun, Message: "m"}, `"call_closed","body":{"call":"c","control":"k","outcome":"not_run","message":"m"}`},
	{&TurnEnded{}, `"turn_ended","body":{}`},
	{&Compacted{
		Control: "k", Method: MethodReset, Why: "w", Dropped: []Span{{From: 0, To: 3}}, Kept: 1, FirstTurn: 2, LastTurn: 3, Before: 9, After: 4,
		Summary: Text("s"), Note: "n", ForgetsCalls: true, Handoff: &Handoff{
			Goal: "g", Criteria: []string{"c"}, Constraints: []string{"k"}, Verified: []Fact{{ID: 1, Text: "t", Turn: 2, Proof: 7}},
			Account: "a", Noted: []string{"n"}, Open: []string{"o"}, Lessons: []string{"l"},
		},
	}, `"compacted","body":{"control":"k","method":"reset","why":"w","dropped":[{"from":0,"to":3}],"kept":1,"first_turn":2,"last_turn":3,"before":9,"after":4,` +
		`"summary":[{"text":"s"}],"note":"n","handoff":{"goal":"g","criteria":["c"],"constraints":["k"],"verified":[{"id":1,"text":"t","turn":2,"proof":7}],` +
		`"account":"a","noted":["n"],"open_tasks":["o"],"lessons":["l"]},"forgets_calls":true}`},
	{&Clipped{Control: "k", Why: "w", Clips: []Clip{{Source: 7, Omitted: Span{From: 1, To: 2}, Content: Text("c")}}, Before: 9, After: 4},
		`"clipped","body":{"control":"k","why":"w","clips":[{"source":7,"omitted":{"from":1,"to":2},"content":[{"text":"c"}]}],"before":9,"after":4}`},
	{&AuxCallBegan{Control: "k", Purpose: PurposeSummary, Why: "w", Prompt: "p", Task: "t", Covers: []Span{{From: 1, To: 2}}, Tokens: 9},
		`"errand_began","body":{"control":"k","purpose":"summary","why":"w","prompt":"p","task":"t","covers":[{"from":1,"to":2}],"tokens":9}`},
	{&AuxCallFailed{Control: "k", Purpose: PurposeHandoff, Message: "m", Again: true}, `"errand_failed","body":{"control":"k","purpose":"handoff","message":"m","again":true}`},
	{&Reviewed{Control: "k", Reason: "r"}, `"reviewed","body":{"control":"k","on_track":false,"reason":"r"}`},
	{&Struck{Event: 7, Author: author}, `"struck","body":{"event":7,"by":"b","why":"w"}`},
	{&FactJudged{Fact: 1, Message: "m", Author: author}, `"fact_judged","body":{"fact":1,"holds":false,"message":"m","by":"b","why":"w"}`},
	{&Remembered{Memo: Memo{ID: "i", Text: "t", Session: "s", Labels: map[string]string{"k": "v"}}}, `"remembered","body":{"id":"i","text":"t","session":"s","labels":{"k":"v"}}`},
	{&Forgot{ID: "i"}, `"forgot","body":{"id":"i"}`},
	{&Pruned{Session: "s", Seq: 3, Hash: "h"}, `"pruned","body":{"session":"s","seq":3,"hash":"h"}`},
	{&Throttled{Control: "k", Call: "c", Message: "m", Until: 7, Refused: true}, `"throttled","body":{"control":"k","call":"c","message":"m","until":7,"refused":true}`},
	{&Admitted{}, `"admitted","body":{}`},
	{
		&HandedOver{From: "f", To: "t", Call: "c", State: Handoff{Goal: "g", Account: "a", Open: []string{"o"}}, Checked: []Recheck{{What: "w", OK: true, Detail: "d", Proof: 7}}},
		`"handed_over","body":{"from":"f","to":"t","call":"c","state":{"goal":"g","account":"a","open_tasks":["o"]},"checked":[{"what":"w","ok":true,"detail":"d","proof":7}]}`,
	},
	{&Bounded{Bounds: []Bound{{
		Agent: "a", Unsure: []UnsureCall{{Call: "c", Tool: "t", Args: "{}", Resource: "r"}},
		Session: "s", Policy: "p", Labels: map[string]string{"k": "v"}, Messages: []string{"m"}, Used: Charge{Children: 1}, Share: 2, Ran: []ToolCount{{"t", 3}},
		Began: 4, Worked: 5, Since: 6, Grants: []Grant{{Tool: "t", Control: "k", Message: "m", Call: "c"}}, Revocations: 7, Resumes: 8,
	}}}, `"bounded","body":{"bounds":[{"session":"s","agent":"a","policy":"p","labels":{"k":"v"},"messages":["m"],"used":{"children":1},"share":2,"ran":[{"tool":"t","calls":3}],` +
		`"unsure":[{"call":"c","tool":"t","args":"{}","resource":"r"}],` +
		`"began":4,"worked":5,"since":6,"grants":[{"tool":"t","control":"k","message":"m","call":"c"}],"revocations":7,"resumes":8}]}`},
	{&ChildReported{
		Unsure: []UnsureCall{{Call: "u"}}, Risked: []string{"r"},
		Call: "c", Child: "s", Seq: 9, Spent: Charge{Turns: 1, ModelCalls: 2, ToolCalls: 3, Usage: []ModelUsage{{Model: "m", Usage: Usage{Input: 4}}}, Unmetered: 5},
		Ran: []ToolCount{{"t", 3}}, Pending: []PendingCall{{"s", "c", "t", "{}", true, "k", "m", "r", 6, false, false, nil}}, Until: 7,
		Paused: true, Reason: StopTurns, Control: "k", Message: "m", Ancestor: "a", Shared: true,
	}, `"child_reported","body":{"call":"c","child":"s","seq":9,"spent":{"turns":1,"model_calls":2,"tool_calls":3,"usage":[{"model":"m","input":4,"output":0}],"unmetered":5},` +
		`"ran":[{"tool":"t","calls":3}],"unsure":[{"call":"u","tool":"","args":""}],"risked":["r"],"pending":[{"session":"s","call":"c","tool":"t","args":"{}","in_doubt":true,"control":"k","message":"m","repeats":"r","until":6}],` +
		`"until":7,"paused":true,"reason":"budget_turns","control":"k","message":"m","ancestor":"a","shared":true}`},
	{&ChildMoved{Call: "c", Seq: 1, Pending: []PendingCall{{Session: "s", Call: "d"}}, Grant: &Grant{Tool: "t", Control: "k", Call: "c"}},
		`"child_moved","body":{"call":"c","seq":1,"pending":[{"session":"s","call":"d","tool":"","args":""}],"grant":{"tool":"t","control":"k","call":"c"}}`},
	{&Ended{Reason: StopTurns, Control: "k", Message: "m", Ancestor: "a"}, `"ended","body":{"reason":"budget_turns","control":"k","message":"m","ancestor":"a"}`},
	{&CallDeferred{Call: "c"}, `"call_deferred","body":{"call":"c"}`},
	{&CallsCounted{Elsewhere: []SessionCalls{{Session: "s", Calls: []ToolCount{{Tool: "t", Calls: 1}}}}},
		`"calls_counted","body":{"elsewhere":[{"session":"s","calls":[{"tool":"t","calls":1}]}]}`},
	{&Noted{About: "a", Subagent: &Subagent{Session: "s", Call: "c"}}, `"noted","body":{"about":"a","subagent":{"session":"s","call":"c"}}`},
	{&ContextAdded{Role: RoleUser, Content: Text("t"), Attachment: "file"}, `"context_added","body":{"role":"user","content":[{"text":"t"}],"attachment":"file"}`},
	{&CallSuspended{Call: "c", Within: 9, Note: "n", Question: true, Choices: []string{"a"}},
		`"call_suspended","needs":2,"body":{"call":"c","within":9,"note":"n","question":true,"choices":["a"]}`},
	{&CallCompleted{Call: "c", Outcome: OutcomeOK, Content: Text("r"), Late: true, Author: author},
		`"call_completed","needs":2,"body":{"call":"c","outcome":"ok","content":[{"text":"r"}],"late":true,"by":"b","why":"w"}`},
	{&UserSpoke{Answers: "c", Content: Text("t")}, `"user_spoke","needs":2,"body":{"answers":"c","content":[{"text":"t"}]}`},
	{&CallClosed{Call: "c", Control: "k", Outcome: OutcomeOK, Completed: true},
		`"call_closed","body":{"call":"c","control":"k","outcome":"ok","message":"","completed":true}`},
	{&ChildMoved{Call: "c", Pending: []PendingCall{{Suspended: true, Question: true, Choices: []string{"a"}}}},
		`"child_moved","body":{"call":"c","seq":0,"pending":[{"session":"","call":"","tool":"","args":"","suspended":true,"question":true,"choices":["a"]}]}`},
	{&ReplyExtended{More: ModelReplied{Request: 2, Content: Text("a"), Usage: &Usage{Input: 3}}, Calls: []string{"c"}, Replaces: &ModelReplied{}, Folder: &Folder{Path: "/a"}},
		`"reply_extended","needs":2,"body":{"more":{"request":2,"content":[{"text":"a"}],"usage":{"input":3,"output":0}},"calls":["c"],"replaces":{"request":0},"folder":{"path":"/a"}}`},
	{&TranscriptRead{Progress: "p"}, `"transcript_read","body":{"progress":"p"}`},
	{&HistoryEdited{Pieces: []HistoryPiece{{Message: &Message{RoleUser, Text("a")}, Typed: true}, {Keep: &Span{1, 2}}}, Dropped: 1},
		`"history_edited","needs":2,"body":{"pieces":[{"message":{"role":"user","content":[{"text":"a"}]},"typed":true},{"keep":{"from":1,"to":2}}],"dropped":1}`},
	{&Started{Origin: &Origin{Format: "f", Recorded: true, Conversation: "c", Subagent: "a"}},
		`"started","body":{"origin":{"format":"f","recorded":true,"conversation":"c","subagent":"a"}}`},
	{&Started{Origin: &Origin{Format: "f", Side: true}}, `"started","body":{"origin":{"format":"f","side":true}}`},
	{&ModelAsked{Sent: &Sent{API: "a", Body: []MemberChange{{Name: "n", List: true, Pieces: []JSONPiece{{Keep: &Span{0, 1}}, {Like: 1}}}}}},
		`"model_asked","body":{"request":0,"sent":{"api":"a","body":[{"name":"n","list":true,"pieces":[{"keep":{"from":0,"to":1}},{"like":1}]}]}}`},
	{&ModelReplied{Received: &Received{Body: []MemberChange{{Pieces: []JSONPiece{{Value: []Fragment{{"[", "t", 1, true}}}}}}}, HiddenCalls: true},
		`"model_replied","body":{"request":0,"received":{"body":[{"name":"","pieces":[{"value":[{"json":"[","text":"t","again":1,"opaque":true}]}]}]},"hidden_calls":true}`},
	{&ModelFailed{Received: &Received{Status: 500, Broken: "b", Text: "t"}},
		`"model_failed","body":{"request":0,"error":"","received":{"status":500,"broken":"b","text":"t"}}`},
	{&InterimReplied{Text: "t"}, `"interim_replied","needs":2,"body":{"text":"t"}`},
	{&Forked{Parent: "p", Author: author}, `"forked","body":{"parent":"p","seq":0,"hash":"","turn":0,"by":"b","why":"w"}`},
	{&Labelled{Labels: map[string]string{"k": "v"}, Author: author}, `"labelled","body":{"labels":{"k":"v"},"by":"b","why":"w"}`},
	{&UserSpoke{Content: Text("hi"), By: "b"}, `"user_spoke","body":{"content":[{"text":"hi"}],"by":"b"}`},
	{&AgentChanged{Setup: Setup{Settings: Settings{Stop: `["END"]`}}}, `"agent_changed","body":{"settings":{"stop":"[\"END\"]"}}`},
}

// chainHashes has the hash of the vocabulary's chain after the last kind of each version.
var chainHashes = map[string]string{
	"ended":         "637a6e151e55c8faecdeb917db68276b80ccd02d582d2133ce389e66f3ce4e9c",
	"calls_counted": "d717870edbbb2f8f2045cc13b10ba58a12c11c01a59c70554b81fba239831096",
}

func TestEveryKindKeepsItsForm(t *testing.T) {
	var head Head
	for _, kind := range vocabulary {
		record := must(Seal("s", head, Event{Body: kind.body}))[0]
		head = record.Head
		text := string(must(Line{Session: "s", Record: record}.MarshalJSON()))
		if _, got, _ := strings.Cut(text, `"kind":`); got != kind.want+"}" {
			t.Errorf("stored as\n%s\nwant\n%s}", got, kind.want)
		}
		want := Event{Head: head, Body: kind.body}
		if strings.Contains(kind.want, `"needs":2`) {
			want.Needs = 2
		}
		if diff := cmp.Diff(want, must(record.Decode()), cmp.Exporter(func(reflect.Type) bool { return true })); diff != "" {
			t.Errorf("%s decodes differently:\n%s", kind.body.Kind(), diff)
		}
		var line Line
		check(json.Unmarshal([]byte(text), &line))
		if !bytes.Equal(line.Record.Data, record.Data) || line.Record.Head != head {
			t.Errorf("%s does not survive JSON", kind.body.Kind())
		}
		if want, pinned := chainHashes[kind.body.Kind()]; pinned && head.Hash.String() != want {
			t.Errorf("the chain is at %s after %s, want %s: the bytes or the hash have changed", head.Hash, kind.body.Kind(), want)
		}
	}
}

func TestARulingAtACallsStartIsNotForTheFirstReader(t *testing.T) {
	record := must(Seal("s", Head{}, Event{Body: &Ruled{Call: "c", Verdict: VerdictDeny, Again: true}}))[0]
	want := `"kind":"ruled","needs":2,"body":{"call":"c","verdict":"deny","again":true}}`
	if text := string(must(Line{Session: "s", Record: record}.MarshalJSON())); !strings.HasSuffix(text, want) {
		t.Errorf("stored as\n%s\nwant\n%s", text, want)
	}
}

func TestLaterKindsAndFieldsSurvive(t *testing.T) {
	for text, want := range map[string]string{
		`"kind":"dreamt","at":5,"colour":[-1,null],"body":{"of":{"$base64":"AQ=="}}}`: "*eventlog.Unknown",
		`"kind":"turn_began","body":{"turn":1,"mood":"good"}}`:                        "*eventlog.TurnBegan",
		`"kind":"turn_began","needs":99,"body":{"turn":"first"}}`:                     "*eventlog.Unknown",
	} {
		text = `{"session":"s","seq":1,"hash":"` + Hash{}.String() + `",` + text
		var line Line
		check(json.Unmarshal([]byte(text), &line))
		if got := reflect.TypeOf(must(line.Record.Decode()).Body).String(); got != want {
			t.Errorf("%s decodes as %s", text, got)
		}
		if got := string(must(line.MarshalJSON())); got != text {
			t.Errorf("got  %s\nwant %s", got, text)
		}
	}
}

func TestInvalidTextIsReplaced(t *testing.T) {
	record := must(Seal("s", Head{}, Event{Body: &UserSpoke{Content: Text("a\xffb")}}))[0]
	if got := must(record.Decode()).Body.(*UserSpoke).Content.Text(); got != "a\uFFFDb" {
		t.Errorf("got %q", got)
	}
}

func TestOversizedEventIsRefused(t *testing.T) {
	huge := Content{{Media: &Media{Data: make([]byte, MaxEventSize)}}}
	if _, err := Seal("s", Head{}, Event{Body: &UserSpoke{Content: huge}}); !errors.Is(err, ErrTooLarge) {
		t.Errorf("got %v, want ErrTooLarge", err)
	}
}

var hostile = map[string]string{
	"nothing":            "",
	"a vast array":       "\x82\xa4kind\xaauser_spoke\xa4body\x81\xa7content\xdd\xff\xff\xff\xff",
	"a vast string":      "\x81\xa4kind\xdb\xff\xff\xff\xff",
	"endless nesting":    "\x81\xa1x" + strings.Repeat("\x91", 1<<20),
	"trailing bytes":     "\x82\xa4kind\xa8released\xa4body\x80\x00",
	"no body":            "\x81\xa4kind\xa8released",
	"the kind too late":  "\x82\xa4body\x80\xa4kind\xa8released",
	"too large a number": "\x82\xa4kind\xa7claimed\xa4body\x81\xa5rules\xcf\xff\xff\xff\xff\xff\xff\xff\xff",
	"a wrong type":       "\x82\xa4kind\xa7claimed\xa4body\x81\xa5rules\xa1x",
}

func TestHostileBytesAreDamage(t *testing.T) {
	for name, data := range hostile {
		if _, err := (Record{Data: []byte(data)}).Decode(); !errors.Is(err, ErrDamaged) {
			t.Errorf("%s: got %v, want ErrDamaged", name, err)
		}
	}
}
