package main_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay/transcript"
)

// substance is the content that must survive an export. It is read from the events, and shares no code with the
// exporters.
type substance struct {
	Prompt, Parent string
	Tools          []string
	Outcome        string
	Hidden         bool
	Typed, Turns   []string
	// Context is what the model would be shown next. Only ATIF carries the compactions that change it.
	Context   []string
	compacted bool
}

func sameJSON(text string) string {
	var value map[string]json.RawMessage
	if json.Unmarshal([]byte(text), &value) != nil {
		return text
	}
	var whole any
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	check(decoder.Decode(&whole))
	return string(must(json.Marshal(whole)))
}

func spell(content eventlog.Content) string {
	words := []string{content.Text()}
	for _, b := range content {
		switch {
		case b.Call != nil:
			words = append(words, b.Call.Tool, sameJSON(b.Call.Args))
		case b.Result != nil:
			words = append(words, string(b.Result.Outcome), spell(b.Result.Content))
		case b.Media != nil && strings.HasPrefix(b.Media.Type, "text/"): // ATIF has it as text
			words[0] = strings.TrimPrefix(words[0]+"\n"+string(b.Media.Data), "\n")
		case b.Media != nil:
			words = append(words, fmt.Sprintf("%s %x", b.Media.Type, b.Media.Data))
		}
	}
	return strings.Join(words, "|")
}

func substanceOf(session transcript.Session) (got substance) {
	s := projector.New(session.ID)
	for _, record := range session.Records {
		e := must(record.Decode())
		switch b := e.Body.(type) {
		case *eventlog.UserSpoke:
			got.Typed = append(got.Typed, spell(b.Content))
		case *eventlog.ReplyCommitted:
			got.Turns = append(got.Turns, spell(folded(s).Reply().Content))
		case *eventlog.TurnEnded:
			for _, c := range folded(s).Batch() {
				got.Turns = append(got.Turns, string(c.Outcome)+spell(slices.Concat(c.Result, c.Edited, c.Reminders)))
			}
		case *eventlog.Compacted:
			got.compacted = true
		}
		check(s.Apply(e))
	}
	start := s.Started()
	got.Prompt, got.Parent, got.Outcome = start.Prompt, start.Parent, s.Labels()[projector.LabelOutcome]
	got.Hidden = start.Origin != nil && start.Origin.HiddenCalls
	for _, declared := range start.Tools {
		def, _ := folded(s).Tool(declared.Name)
		got.Tools = append(got.Tools, fmt.Sprint(def.Name, def.Description, sameJSON(def.Schema), def.Effect == eventlog.EffectRead))
	}
	for _, m := range s.Request().Messages {
		got.Context = append(got.Context, string(m.Role)+": "+spell(m.Content))
	}
	return got
}

func (u *user) survivesExport(t *testing.T, source string) {
	sessions := func(source string) []transcript.Session {
		return must(transcript.Parse([]byte(u.run(0, "export", source).stdout))).Sessions
	}
	before := sessions(source)
	for _, format := range []string{"atif", "openai-chat"} {
		exported := u.run(0, "export", source, "--format", format).stdout
		if format == "atif" {
			for line := range strings.Lines(exported) {
				if err := checkATIF(line); err != nil {
					t.Errorf("%.100s: %v", line, err)
				}
			}
		}
		u.write("exported", exported)
		u.run(0, "import", "exported", "--log", format+".db")
		after := sessions(format + ".db")
		if len(after) != len(before) || len(after) == 0 {
			t.Fatalf("%s: %d sessions came back as %d", format, len(before), len(after))
		}
		for i := range before {
			want, got := substanceOf(before[i]), substanceOf(after[i])
			if want.compacted && format != "atif" {
				want.Context, got.Context, got.compacted = nil, nil, true
			}
			if diff := cmp.Diff(want, got, cmp.AllowUnexported(substance{})); diff != "" {
				t.Errorf("%s as %s (-before +after):\n%.2000s", before[i].ID, format, diff)
			}
		}
	}
}

// checkATIF holds a trajectory to what version 1.7 requires.
func checkATIF(text string) error {
	var root struct {
		Version string `json:"schema_version"`
		Agent   struct{ Name, Version string }
		Steps   []struct {
			ID        int `json:"step_id"`
			Timestamp time.Time
			Source    string
			Message   json.RawMessage
			Model     string `json:"model_name"`
			Reasoning string `json:"reasoning_content"`
			Metrics   *struct{}
			Calls     []struct {
				ID        string `json:"tool_call_id"`
				Name      string `json:"function_name"`
				Arguments *struct{}
			} `json:"tool_calls"`
			Observation *struct {
				Results []struct {
					Call string `json:"source_call_id"`
				}
			}
		}
	}
	if err := json.Unmarshal([]byte(text), &root); err != nil {
		return err
	}
	if root.Version != "ATIF-v1.7" || root.Agent.Name == "" || root.Agent.Version == "" || len(root.Steps) == 0 {
		return fmt.Errorf("the root of a trajectory by %q lacks something", root.Agent.Name)
	}
	stepOf := map[string]int{}
	for i, s := range root.Steps {
		agents := s.Model != "" || s.Reasoning != "" || s.Metrics != nil || s.Calls != nil
		valid := s.ID == i+1 && (s.Source == "agent" || !agents && (s.Source == "user" || s.Source == "system")) &&
			len(s.Message) > 0 && strings.ContainsRune(`"[`, rune(s.Message[0])) && (s.Observation == nil || s.Observation.Results != nil)
		for _, c := range s.Calls {
			valid = valid && c.ID != "" && stepOf[c.ID] == 0 && c.Name != "" && c.Arguments != nil
			stepOf[c.ID] = s.ID
		}
		for j := 0; s.Observation != nil && j < len(s.Observation.Results); j++ {
			call := s.Observation.Results[j].Call
			valid = valid && (call == "" || stepOf[call] == s.ID)
		}
		if !valid {
			return fmt.Errorf("step %d is not valid", i+1)
		}
	}
	return nil
}

func TestTheFixturesSurviveOtherFormats(t *testing.T) {
	newUser(t).survivesExport(t, fixture("sessions"))
}

func TestTheCorpusSurvivesOtherFormats(t *testing.T) {
	newUser(t).survivesExport(t, shared(t, "corpus"))
}

func TestExportRefusesAnUnknownFormatAndADamagedSession(t *testing.T) {
	u := newUser(t)
	u.run(2, "export", fixture("sessions"), "--format", "csv").complains("atif or openai-chat")
	u.write("edited.jsonl", strings.Replace(u.run(0, "export", fixture("sessions/refund-1.jsonl")).stdout, `"outcome":"ok"`, `"outcome":"error"`, 1))
	if out := u.run(2, "export", "edited.jsonl", "--format", "atif").complains("damaged").stdout; out != "" {
		t.Errorf("it wrote %s", out)
	}
}

func TestAPolicyJudgesAPatchByItsPaths(t *testing.T) {
	u := newUser(t)
	u.write("policy.yaml", "default: allow\nrules: [{name: env, when: '\".env\" in paths', then: deny}]")
	patch := `{"type":"custom_tool_call","call_id":"a","name":"apply_patch","input":"*** Begin Patch\n*** Update File: %s\n*** End Patch"}`
	for file, changed := range map[string]int{"./.env": 1, "main.go": 0} {
		u.write("items.json", fmt.Sprintf(patch, file))
		if got := decode[report](u.run(0, "replay", "items.json", "--policy", "policy.yaml", "--json")).Summary.Changed; got != changed {
			t.Errorf("%s: %d changed", file, got)
		}
	}
}

func TestExportSaysThatNoSessionMatched(t *testing.T) {
	u := newUser(t)
	if out := u.run(0, "export", fixture("sessions"), "--label", "outcome=nope").complains("no session matched").stdout; out != "" {
		t.Errorf("it printed %s", out)
	}
	if said := u.run(0, "export", fixture("sessions/cancel-1.jsonl")).stderr; said != "" {
		t.Errorf("with a session it says %s", said)
	}
}

func TestMaskingDropsWhatAnUnknownItemHasEncrypted(t *testing.T) {
	u := newUser(t)
	u.write("r.json", `[{"role":"user","content":"I am ann@example.org"},{"type":"message","role":"assistant","content":"hi"},
		{"type":"compaction","encrypted_content":"SEALED-1","id":"cmp_1"},
		{"type":"novel","parts":[{"type":"encrypted_content","encrypted_content":"SEALED-2"},"encrypted_content","plain words"]}]`)
	u.run(0, "export", "r.json").says("SEALED-1", "SEALED-2")
	if out := u.run(0, "export", "r.json", "--mask", "ann@example.org").says("cmp_1", "plain words").stdout; strings.Contains(out, "SEALED") {
		t.Errorf("the masked export is\n%s", out)
	}
}
