package realservers

import (
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/properties/internal/isolate"
)

// The program is one of the agents of properties/realclients. It uses OpenAI's SDK, and knows nothing of agentlog.
func TestAnotherProgramIsRecordedAndPlayedBack(t *testing.T) {
	needServers(t)
	t.Parallel()
	s, p := startLlamaCpp(t, config{window: 4096}), newProject(t)
	counting := example{"Count the apples.", "stock", `{"item": "apples"}`, "6 apples in stock"}
	agent := []string{"--", isolate.Built("goopenai"), "-model", modelName, "-prompt", counting.drill(), counting.task}

	record := p.command(append([]string{"record"}, agent...)...)
	var messages strings.Builder
	record.Env, record.Stderr = append(record.Env, "OPENAI_BASE_URL="+s.url+"/v1", "OPENAI_API_KEY=made-up"), &messages
	answer, err := record.Output()
	if err != nil {
		t.Fatalf("record: %v\n%s", err, &messages)
	}
	read, written := workDone(t, s)

	// Playback is not told where the server is.
	if again, _ := p.run([]int{0}, append([]string{"playback"}, agent...)...); again != string(answer) {
		t.Errorf("the program printed %q when it was recorded, and %q when it was played back", answer, again)
	}

	log := must(eventlog.Open(p.logPath()))
	defer log.Close()
	var sessions []projector.Summary
	for stream, err := range log.Sessions(t.Context()) {
		check(err)
		sessions = append(sessions, must(projector.Load(t.Context(), log, stream.Session)).Summary())
	}
	if len(sessions) != 1 || sessions[0].Calls["stock"] == 0 || sessions[0].Spend.Usage == nil {
		t.Fatalf("got %+v, want one session with a call and its usage", sessions)
	}
	if got := sessions[0].Spend.Usage; got.Input-got.CacheRead != read || got.Output != written {
		t.Errorf("the log has %+v, but the server read %d tokens and wrote %d", got, read, written)
	}
}
