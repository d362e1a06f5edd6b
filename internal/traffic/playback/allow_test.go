package playback_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/internal/traffic/playback"
)

var alternatives = regexp.MustCompile(`«(.*?)\|(.*?)»`)

// versions returns the recorded and the live request of a case, in which «a|b» is a value that differs, and " ¶ " parts
// the messages.
func versions(conversation string) (recorded, live string) {
	conversation = strings.NewReplacer("U1", uuid1, "U2", uuid2, "U3", uuid3).Replace(conversation)
	version := func(group string) string {
		return chat(strings.Split(alternatives.ReplaceAllString(conversation, group), " ¶ ")...)
	}
	return version("$1"), version("$2")
}

func TestWhatChangesBetweenHonestRunsIsAllowed(t *testing.T) {
	for _, conversation := range []string{
		"system: Today is «2020-03-02|2020-06-09».",
		"system: Today is «2020-03-03|2020-06-10».", // The program lives in New Zealand.
		"system: Today's date is «Monday, March 2, 2020|Tuesday, June 9, 2020».",
		"system: Be brief.\nDate: «02/03/2020|09/06/2020»",
		"system: Current time: «2020-03-02T12:00:00Z|2020-06-09T13:30:00.5+01:00»",
		"system: You began on «2020-03-02|2020-06-09», in the shop.",
		"user: Today is «2020-03-02|2020-06-09». Tidy up.",
		"user: [«2020-03-02T12:00:04Z|2020-06-09T14:30:44+02:00»] Tidy up.",
		"user: <environment_context><current_date>«2020-03-02|2020-06-09»</current_date></environment_context>",
		"tool: «Mon Mar  2 12:00:05 UTC 2020|Tue Jun  9 12:30:45 UTC 2020»",
		"tool: -rw-r--r-- 1 kim kim 4 «Mar  2 11:59|Jun  9 12:30» a.txt",
		`tool: {"created_at":«1583150404|1591705844»}`,
		"tool: «2020-03-02 12:00:01,123|2020-06-09 12:30:40,456» INFO ready",
		"tool: ok  \tshop\t«0.012s|1.204s»",
		"tool: 3 passed in «998ms|2s»",
		`tool: {"elapsed_ms":«12|340»,"elapsed":«0.0012345678901234567|1.5e-05»}`,
		"tool: Chunk ID: «6b967e|315822»\nWall time: «0.0000|0.8515» seconds\nOriginal token count: «13|14»",
		`tool: {"chunk_id":"«adabfc|6b967e»","session_id":«1041|52077»}`,
		"tool: [main «abcdeff|1234567»] Tidy",
		"tool: listening on 127.0.0.1:«41873|39120»",
		"system: The service is at http://localhost:«41873|39120»/.",
		"tool: <Foo object at «0x7f3a2b1c9d90|0x7f11aa22bb30»> <Foo object at «0x7f3a2b1c9d90|0x7f11aa22cc40»>",
		"tool: --- PASS: TestShop («0.00s|0.12s»)\nreal\t«0m0.004s|0m1.200s»\r\nDone in «1.2s|900ms».",
		"system: Run «U1|U2» of the shop.",
		"user: Run id: «U1|U2». Tidy up.",
		`tool: {"order":"«U1|U2»"} ¶ user: Cancel «U1|U2».`,
		"tool: queued as «job_8f3Ka9Qw2LmZx7Tb|job_p0Xc4Vb7Nm1As5Df»",
		"tool: [main «3f2b8c1|9a7c5e3»] Tidy",
		"user: Tidy /tmp/«tmpa8x_k2qz|tmpqwmzhrle»/notes.",
		"user: Tidy /tmp/«tmp.Xk3fQ9aBcD|tmp.p0LmN7vRsT».",
		"system: Work in /tmp/«TestShop123456789|TestShop4012345678»/001.",
		"user: Working directory: /tmp/«tmpa8x1k2qz|tmp93mzhrle»",
		"tool: wrote /tmp/out-«123456789|4012345678».txt",
		"tool: finished at «2020-03-02T12:00:00Z|2020-06-09T12:30:00Z»",
		"system: Work in /tmp/«shop-aB3xQz|shop-Zk9mPw».",
		"tool: wrote /tmp/pytest-of-«kim|ci»/pytest-«3|0»/test_a0/out.txt",
		"tool: wrote «/var/folders/ab/cd_ef/T/tmpa8x1k2qz|/tmp/tmp93mzhrle»/out.txt",
		"system: Working directory: «/home/kim/shop|/ci/build»\nNotes are in /m/«-home-kim-shop|-ci-build»/. ¶ tool: «/home/kim/shop|/ci/build»/a.go",
		"user: <system-reminder>\n - Platform: «darwin|linux»\nNotes: «/Users/kim|/root»/.claude/notes\n</system-reminder>",
		"user: <system-reminder># gitStatus\nThis is the git status at the start of the conversation.\n«main|pr-7\nM a.go»</system-reminder>",
		`tool: «{"a":1,"b":[2]}|{ "b": [2], "a": 1 }»`,
	} {
		recorded, live := versions(conversation)
		newPlayer(t, playback.Config{}).record("run", exchange(recorded, saying("Done."))).answers(live, saying("Done."))
	}
}

// meaningfulChanges each ask another question than the recording does.
var meaningfulChanges = []string{
	"user: List the orders of «2026-01-01|2026-01-02».",
	"user: List the orders of «2020-03-02|2020-06-09».", // Each was today.
	"system: Today is «2026-01-01|2026-01-02». ¶ user: List the orders of «2026-01-01|2026-01-02».",
	"user: Book it for «10:00|11:00».",
	"user: The date is «2026-01-01|2026-01-02».",
	"system: Refunds end on «2026-01-01|2026-01-02».",
	`tool: {"date":"«2026-01-05|2026-01-06»"}`,
	`tool: {"departs":"«2026-05-01T10:00:00Z|2026-05-01T11:00:00Z»"}`,
	"tool: the lease started on «2026-01-01|2026-02-01»",
	"tool: due «2020-03-02|2020-06-10»",
	"user: Refund order «U1|U2».",
	"user: What became of request id «U1|U2»?",
	"system: Context: «U1|U2» ¶ user: Look up «U1|U2».",
	"system: The customer is «U1|U2».",
	"user: Refund U1. ¶ tool: refunded «U1|U2»",
	"tool: «U1|U2» replaces «U1|U3»",
	"tool: «U1|U3» replaces «U2|U3»",
	"tool: sha256: «3f2b8c1e7d4a4e9b3f2b8c1e|9a7c5e3d1b2f4c8a9a7c5e3d»",
	"tool: refunded $«10.50|10.51»",
	`tool: {"amount":«12345678901234567890|12345678901234567891»}`,
	`tool: {"amount":«5|"5"»}`,
	`tool: {"a":«[[1],[2]]|[[1,2]]»}`,
	"tool: order «1234567890|1234567891»",
	"tool: card «4111111111111111|4222222222222222»",
	"tool: order «ORD-1001|ORD-1002»",
	"tool: request id: «1001|1002»",
	"tool: timeout: «500ms|900ms»",
	`tool: {"duration":«90|45»}`,
	"user: Wait «1.5s|2.5s».",
	"user: What is on port «8080|9090»?",
	"user: Read /tmp/«report1|report2».txt",
	"user: Read /tmp/«alice|carol»/notes",
	"user: Read /tmp/order-«1001234|2009876»/notes",
	"user: Read /tmp/order-«1001234567|2009876543».json",
	"user: Read /tmp/«2025-12-31|2026-01-01»/notes",
	"user: Read /tmp/«sales_q1_2025|sales_q2_2026»/notes",
	"user: Read /tmp/«tmpa8x1k2qz/a|tmp93mzhrle/b»",
	"tool: moved /tmp/«tmpa8x1k2qz|tmp93mzhrle»/a to /tmp/«tmpa8x1k2qz|tmp55aabbcc»/b",
	"user: Read /home/«kim|lee»/.claude/notes",
	"tool: Machines\n - Platform: «darwin|linux»",
	"user: Hello ¶ assistant: «Hello|Goodbye» ¶ user: Again",
	"«user|system»: Hello",
	"user: Is port «27017|11211» open?",
	"user: Is localhost:«27017|11211» open?",
	"user: Price to ship to this port: «42000|45000»",
	"tool: connected to localhost:«5432|3306»",
	"tool: p99 latency «35ms|9500ms»",
	"tool: lap time «58.2s|99.9s»",
	"tool: the checkout took «0.4s|31.5s»",
	`tool: {"track":"Blue","duration_ms":«215000|180000»}`,
	`tool: {"elapsed":«12|89»}`,
	"user: Took «5ms|900ms». Is that slow?",
	"tool: «2027-01-01 10:00:00|2027-03-09 17:30:00» meeting with Kim",
	"tool: finished at «2026-01-01T10:00:00Z|2026-01-02T11:00:00Z»",
	"tool: departs «09:00|12:25»", // Only the second is near its run's clock.
	"user: Today is «2026-12-25|2027-01-04». Is the shop open?",
	"system: Today is «2020-12-25|2020-06-09».",
	"system: Delete the volume «U1|U2».",
	"tool: owner «U1|00000000-0000-0000-0000-000000000000»",
	"tool: key «pk_test_8f3Ka9Qw2LmZx7Tb|pk_live_p0Xc4Vb7Nm1As5Df»",
	"tool: «err_InvalidHTTPResponse|err_PaymentWasDeclinedByBank»",
	"tool: «3f2b8c1e7d4a4e9b3f2b8c1e7d4a4e9b|9a7c5e3d1b2f4c8a9a7c5e3d1b2f4c8a»  a.txt",
	"tool: HEAD is «3f2b8c1e7d4a4e9b3f2b8c1e7d4a4e9b3f2b8c1e|9a7c5e3d1b2f4c8a9a7c5e3d1b2f4c8a9a7c5e3d»",
	`tool: {"session_id":"«guest|admin»"}`,
	`tool: {"chunk_id":"«refunds-7|shipping-2»"}`,
	"tool: fault at «0x7f3a2b1c9d90|0x000000000000»",
	"system: The customer has\n - Platform: «iOS|Android»",
	"system: The customer is in\n  <timezone>«Europe/Paris|Asia/Tokyo»</timezone>",
	"user: Empty the working directory: «/srv/staging|/srv/live»",
	"user: Empty /tmp/«prod1|test2»",
	"user: Empty /tmp/«tmp_reports|tmp_invoice»",
	"user: Empty /tmp/«tmpl_refund|tmpl_welcome»",
	"user: Empty /tmp/case-«1001234|2009876»",
	"user: Empty /tmp/order-«1001234567|2009876543»",
}

func TestAMeaningfulValueNeverChanges(t *testing.T) {
	for _, conversation := range meaningfulChanges {
		recorded, live := versions(conversation)
		p := newPlayer(t, playback.Config{}).record("run", exchange(recorded, saying("Done.")))
		p.misses(live, "nearest:  request 1 of session s1")
		p.answers(recorded, saying("Done."))
	}
}

func TestTheFormOfARequestMayChange(t *testing.T) {
	const (
		calls = `{"role":"assistant","content":[{"type":"tool_use","id":"a","name":"n","input":{"x":1,"y":2}},` +
			`{"type":"tool_use","id":"b","name":"n","input":{}}]}`
		reminder = `\n\n<system-reminder>\n<total_tokens>99 tokens left</total_tokens>\n</system-reminder>`
		mark     = `,"cache_control":{"type":"ephemeral"}`
	)
	results := func(first, firstText, second, secondText string) string {
		return `{"role":"user","content":[{"type":"tool_result","tool_use_id":"` + first + `","content":"` + firstText + `"},` +
			`{"type":"tool_result","tool_use_id":"` + second + `","content":"` + secondText + reminder + `"` + mark + `}]}`
	}
	recorded := `{"model":"m","metadata":{"user_id":"1"},"system":"Be brief.","messages":[{"role":"user","content":"Go"},` + calls + `,` +
		results("a", "one", "b", "two") + `]}`
	live := func(results string) string {
		return `{"stream":true,"system":[{"type":"text","text":"Be brief."` + mark + `}],"model":"m","metadata":{"user_id":"2"},"messages":[` +
			`{"content":[{"type":"text","text":"G\u006f"` + mark + `}],"role":"user"},` + strings.Replace(calls, `"x":1,"y":2`, `"y":2,"x":1`, 1) + `,` + results + `]}`
	}
	p := newPlayer(t, playback.Config{}).record("run", exchange(recorded, saying("Done.")))
	p.misses(live(results("b", "one", "a", "two")), `recorded: "one"`, `sent:     "two"`)
	p.answers(live(results("b", "two", "a", "one")), saying("Done."))
}

func TestAReplyHasThisRunsValues(t *testing.T) {
	first, firstLive := versions("system: Work in /tmp/«tmpa8x1k2qz|tmp93mzhrle», on localhost:«41873|39120». ¶ tool: made «U1|U2»")
	call := func(folder, id, port string) string {
		arguments := `{"path":"/tmp/` + folder + `/new.txt", "note":"a\n` + id + `","port":` + port + `,"cents":41873}`
		return `{"role":"assistant","content":"cd ` + folder + `; curl localhost:` + port + `; pay 41873","tool_calls":[{"id":"c2",` +
			`"function":{"name":"run","arguments":` + quote(arguments) + `}}]}`
	}
	was, now := call("tmpa8x1k2qz", uuid1, "41873"), call("tmp93mzhrle", uuid2, "39120")
	then := func(request, message string) string { return strings.TrimSuffix(request, "]}") + "," + message + "]}" }
	p := newPlayer(t, playback.Config{})
	p.record("run", exchange(first, was), exchange(then(first, was), saying("Done.")), exchange(chat("user: Summarise."), saying("Made "+uuid1)))
	p.record("run", exchange(chat("user: Check "+uuid1), saying(uuid1+" is fine")))

	p.misses(chat("user: Check " + uuid2))
	p.answers(firstLive, now)
	p.answers(then(firstLive, now), saying("Done."))
	p.answers(chat("user: Summarise."), saying("Made "+uuid2)) // The history was compacted.
	p.misses(chat("user: Check " + uuid3))
	p.answers(chat("user: Check "+uuid2), saying(uuid2+" is fine")) // A subagent was handed the id.
}

func TestWhatTheProviderKeptStillCounts(t *testing.T) {
	next := func(previous, call, output string) string {
		return `{"previous_response_id":"` + previous + `","input":[{"type":"function_call_output","call_id":"` + call + `","output":"` + output + `"}]}`
	}
	p := newPlayer(t, playback.Config{}).record("run",
		exchange(`{"input":"Tidy /tmp/tmpa8x1k2qz"}`, `{"id":"resp_8f3Ka9Qw2LmZx7Tb"}`),
		exchange(next("resp_8f3Ka9Qw2LmZx7Tb", "c1", "/tmp/tmpa8x1k2qz"), saying("Done.")))
	p.answers(`{"input":"Tidy /tmp/tmp93mzhrle"}`, `{"id":"resp_8f3Ka9Qw2LmZx7Tb"}`)
	p.misses(next("resp_p0Xc4Vb7Nm1As5Df", "c1", "/tmp/tmp93mzhrle"))
	p.misses(next("resp_8f3Ka9Qw2LmZx7Tb", "c2", "/tmp/tmp93mzhrle"))
	p.misses(next("resp_8f3Ka9Qw2LmZx7Tb", "c1", "/tmp/tmp55aabbcc"))
	p.answers(next("resp_8f3Ka9Qw2LmZx7Tb", "c1", "/tmp/tmp93mzhrle"), saying("Done."))
}
