package replay_test

import (
	"bytes"
	"context"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"iter"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/replay/source"
	"github.com/agentlog/agentlog/replay/transcript"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	script "github.com/agentlog/agentlog/runtime/runtimetest"
)

type recording = iter.Seq2[eventlog.Event, error]

// maskedExport masks a session, reads its export back, and expects that to replay as the original does.
func maskedExport(t *testing.T, session string, events recording, texts ...string) (export string, masked []eventlog.Event) {
	t.Helper()
	result, err := replay.Mask(session, events, texts...)
	if err != nil {
		t.Fatal(err)
	}
	var file bytes.Buffer
	for _, record := range result.Records {
		file.Write(append(must(eventlog.Line{Session: result.Session, Record: record}.MarshalJSON()), '\n'))
	}
	read := must(transcript.Parse(file.Bytes())).Sessions[0]
	for _, record := range read.Records {
		masked = append(masked, must(record.Decode()))
	}
	if was, now := replay.Exact(session, events), replay.Exact(read.ID, each(masked)); read.Damage != nil || spell(now) != spell(was) {
		t.Errorf("session %s replays as %s, with the damage %v", session, spell(now), read.Damage)
	}
	lacks(t, file.String(), texts...)
	return file.String(), masked
}

func lacks(t *testing.T, export string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if at := strings.Index(export, text); at >= 0 {
			t.Errorf("%q is left in …%.200s", text, export[max(at-80, 0):])
		}
	}
}

func eachIn(t *testing.T, path string, use func(*source.Recording)) {
	n := 0
	must(source.Each(t.Context(), must(source.Find(t.Context(), path)), func(r *source.Recording) error {
		use(r)
		n++
		return nil
	}))
	if n == 0 {
		t.Fatalf("%s has no sessions", path)
	}
}

func TestMaskingTheFixtures(t *testing.T) {
	careful := replay.Under(must(policy.Load("../fixtures/policies/careful.yaml")))
	eachIn(t, "../fixtures/sessions", func(r *source.Recording) {
		events := r.Events(t.Context())
		order := regexp.MustCompile(`A-\d+`).FindString(must(projector.Fold(r.ID, events)).Goal())
		_, masked := maskedExport(t, r.ID, events, "shop's support", r.ID[len(r.ID)-5:], order)
		if was, now := replay.Backtest(r.ID, events, careful), replay.Backtest("s", each(masked), careful); spell(was) != spell(now) {
			t.Errorf("%s is backtested as %s, and masked as %s", r.ID, spell(was), spell(now))
		}
	})
}

func TestMaskingTranscripts(t *testing.T) {
	if os.Getenv("AGENTLOG_SHARED") == "" || testing.Short() {
		t.Skip("AGENTLOG_SHARED is not set, or the run is -short")
	}
	seen := map[string]int{}
	eachIn(t, filepath.Join(os.Getenv("AGENTLOG_SHARED"), "corpus"), func(r *source.Recording) {
		was := must(projector.Fold(r.ID, r.Events(t.Context())))
		words := regexp.MustCompile(`\w+ \w+ \w+`).FindString(was.Goal())
		if seen[r.Source]++; seen[r.Source] > 2 || words == "" {
			return
		}
		_, masked := maskedExport(t, r.ID, r.Events(t.Context()), words)
		if now := must(projector.Fold(r.ID, each(masked))); now.Counts() != was.Counts() {
			t.Errorf("%s: the counts were %+v, and are %+v", r.Source, was.Counts(), now.Counts())
		}
	})
}

type mail struct {
	To    string `json:"to"`
	Cents int    `json:"cents,omitempty"`
}

// mailer is an agent whose tool returns a text.
func mailer(rules, result string, model runtime.Model) runtime.Agent {
	send := func(_ context.Context, c runtime.Call, _ mail) (string, error) { return result + " " + c.Key, nil }
	return runtime.Agent{Name: "a", Model: model, Policy: policy.MustParse(rules), Tools: []runtime.Tool{runtime.Func("mail", "", send)}}
}

func open(t *testing.T, agent runtime.Agent, options ...runtime.Option) (*runtime.Runtime, func(id string) recording) {
	log := logtest.Open(t)
	rt := must(runtime.Open(t.Context(), log, agent, options...))
	t.Cleanup(func() { must(0, rt.Close()) })
	return rt, func(id string) recording { return eventlog.Events(log.Read(t.Context(), id, 0)) }
}

func TestMaskFindsEverySpellingAndAllThatDerivesFromIt(t *testing.T) {
	const name, who = `Zoë "Q" O/Neil 😀`, "zoe@example.org"
	quoted := string(must(stdjson.Marshal(name)))
	spellings := []string{
		name, quoted, string(must(stdjson.Marshal(quoted))), url.QueryEscape(name), url.PathEscape(url.PathEscape(name)),
		`\u005Ao\u00EB \"Q\" O\/Neil \ud83d\ude00`, strings.ToLower(url.QueryEscape("zoe@")) + "example.org",
	}
	call := script.Call("mail", `{"to":"`+who+`"}`)
	thought := runtime.Reply{Content: eventlog.Content{
		{Reasoning: &eventlog.Reasoning{Text: "Hm."}, Opaque: &eventlog.Opaque{Provider: "p", Data: "SEALED"}}, {Opaque: &eventlog.Opaque{Provider: "p", Data: "SEALED"}},
	}}
	agent := mailer("default: allow\nrules: [{name: r, when: args.to == '"+who+"', then: ask}]", strings.Join(spellings, "\n"),
		script.Script(script.Together(thought, call), call, call, script.Say("Sent to "+name)))
	agent.Hooks.AfterTool = func(_ context.Context, c runtime.Call, r eventlog.ToolResult) (eventlog.Content, error) {
		return append(r.Content, eventlog.Block{Text: c.ID + c.Args}), nil
	}
	rt, events := open(t, agent)
	id, edit := "ticket-"+who, `{"to":"`+who+`","cents":1}`
	result := must(rt.Send(t.Context(), id, "I am "+name, runtime.Once(who), runtime.Goal("Write to "+who), runtime.Labels(map[string]string{who: name}),
		runtime.WithMedia(eventlog.Media{Type: "text/plain", Name: who, Data: []byte(who)})))
	firstCall := result.Pending[0].Call
	must(0, rt.Approve(t.Context(), id, firstCall, runtime.WithArgs(edit), runtime.By(who)))
	must(0, rt.Deny(t.Context(), id, must(rt.Wait(t.Context(), id)).Pending[0].Call, runtime.Because(name)))
	must(0, rt.Approve(t.Context(), id, must(rt.Wait(t.Context(), id)).Pending[0].Call))
	must(rt.Wait(t.Context(), id))
	must(0, rt.Fork(t.Context(), id, 3, "fork"))
	must(rt.Wait(t.Context(), "fork"))

	ran, _ := folded(must(projector.Fold(id, events(id)))).Ran()
	guessable := []string{ran[0].Digest(), ran[1].Digest(), eventlog.ToolCall{Args: edit}.Digest()}
	export, masked := maskedExport(t, id, events(id), name, who)
	lacks(t, export, append(guessable, "Neil", "Zo", "zoe", "example", "SEALED", "ud83d", "%9F", ran[0].Key, firstCall)...)
	if returned, _ := first[*eventlog.ToolReturned](masked); !strings.HasPrefix(returned.Content.Text(), "Xxø \"X\" X/Xxxx 𝑥\n"+`"Xxø \"X\" X/Xxxx 𝑥"`) {
		t.Errorf("the result is %s", returned.Content.Text())
	}
	if again, _ := maskedExport(t, id, events(id), name, who); again != export {
		t.Error("masking again gives another file")
	}
	export, _ = maskedExport(t, "fork", events("fork"), name, who)
	lacks(t, export, append(guessable, folded(must(projector.Fold("fork", events("fork")))).Forked().Hash)...)
}

func TestMaskLeavesNoPieceWhereATextWasCut(t *testing.T) {
	const text = "QQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQJ"
	clipped := regexp.MustCompile(`\{"id": "[^}]*\}`)
	for _, strategy := range []string{"summarize", "drop", "reset"} {
		failed := false
		model := script.ModelFunc(func(_ context.Context, r runtime.Request) (runtime.Reply, error) {
			last := r.Messages[len(r.Messages)-1].Content[0].Result
			switch {
			case r.Purpose != "":
				return script.Say(`{"progress": "` + text + `", "open_tasks": ["Go on."], "constraints": [], "lessons": []}`), nil
			case r.Turn == 3 && !failed:
				failed = true
				return runtime.Reply{}, &runtime.ModelError{Fault: eventlog.FaultTooLong, Err: errors.New(text)}
			case r.Turn == 2:
				return script.Call("read_output", clipped.FindString(last.Content.Text())), nil
			case r.Turn < 12:
				return script.Call("mail", fmt.Sprintf(`{"to":%q,"cents":%d}`, strings.Repeat(text, 9), r.Turn)), nil
			}
			return script.Say("done"), nil
		})
		rt, events := open(t, mailer("default: allow\ncontext: {window: 3000, clip: 300, strategy: "+strategy+"}", strings.Repeat(text, 100), model))
		must(rt.Send(t.Context(), "s", "go"))
		export, masked := maskedExport(t, "s", events("s"), text)
		lacks(t, export, "QQ", "QJ")
		first[*eventlog.Clipped](masked)
		first[*eventlog.Compacted](masked)
		if !strings.Contains(export, "[These are bytes") {
			t.Error("no page was read")
		}
	}
}

func TestMaskKeepsTheTimesOfARetry(t *testing.T) {
	failures := 0
	rt, events := open(t, mailer("default: allow\nretry: {attempts: 9, backoff: 1ms}", "", script.ModelFunc(func(context.Context, runtime.Request) (runtime.Reply, error) {
		if failures++; failures < 5 {
			return runtime.Reply{}, &runtime.ModelError{Fault: eventlog.FaultTransient, Err: errors.New("busy")}
		}
		return script.Say("done"), nil
	})))
	must(rt.Send(t.Context(), "s", "I am Annika"))
	_, masked := maskedExport(t, "s", events("s"), "Annika")
	first[*eventlog.Retried](masked)
}

func TestMaskKeepsTextsApart(t *testing.T) {
	to := func(name string) runtime.Reply { return script.Call("mail", `{"to":"`+name+`"}`) }
	rt, events := open(t, mailer("default: allow", "", script.Script(to("Ann Lee"), to("Bob Lee"), to("Xxx Xxx"), to("Ann Lee Smith"), script.Say("done"))))
	must(rt.Send(t.Context(), "s", "go"))
	texts := []string{"Ann Lee", "Bob Lee", "Lee Smith", "Ann Lee", "nobody"}
	export, masked := maskedExport(t, "s", events("s"), texts...)
	lacks(t, export, "Lee", "Smith")
	ran, _ := folded(must(projector.Fold("s", each(masked)))).Ran()
	if a, b, c := ran[0].Fingerprint(), ran[1].Fingerprint(), ran[2].Fingerprint(); a == b || a == c || b == c {
		t.Errorf("calls have become the same: %s, %s, %s", ran[0].Args, ran[1].Args, ran[2].Args)
	}
	if found := must(replay.Mask("s", events("s"), texts...)).Found; !slices.Equal(found, []bool{true, true, true, true, false}) {
		t.Errorf("found %v", found)
	}
}

func TestMaskRefusesWhatWouldNotReplay(t *testing.T) {
	const rules = "default: allow\nrules: [{name: small, when: args.cents < 5000 && args.to.startsWith('ann'), then: deny}]"
	agent := mailer(rules, "", script.Script(script.Call("mail", `{"to":"annika","cents":1234}`), script.Call("mail", `{"to":"hunter2"}`), script.Say("done")))
	rt, events := open(t, agent, runtime.WithSecrets("hunter2"))
	must(rt.Send(t.Context(), "s", "go"))
	for text, want := range map[string]string{
		"annika":        "turn 1, mail, default: deny becomes allow",
		":1234":         "turn 1, mail, default: deny becomes allow",
		"masked secret": "turn 2, mail",
		"startsWith":    "its own policy cannot be read",
		"model_replied": "text 1 is also part of a name, a number or a hash that event 6 needs",
		"":              "text 1: it has no letter or digit",
		"\xff":          "UTF-8",
	} {
		if _, err := replay.Mask("s", events("s"), text); !errors.Is(err, replay.ErrUnmaskable) || !strings.Contains(err.Error(), want) {
			t.Errorf("masking %q: got %v, want %s", text, err, want)
		}
	}
	recorded := record(t, "default: allow")
	for want, events := range map[string][]eventlog.Event{
		"it does not replay as it is": recorded[:len(recorded)-2],
		"(doodled) needs a newer":     append(slices.Clip(recorded), eventlog.Event{Body: &eventlog.Unknown{Name: "doodled"}}),
	} {
		if _, err := replay.Mask("s", each(events), "paid"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// folded gives a test the parts of a state that are not public.
func folded(s *projector.State) *fold.State { return (*fold.State)(s) }
