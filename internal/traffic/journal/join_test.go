package journal_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/traffic"
	"github.com/agentlog/agentlog/internal/traffic/journal"
)

func outcomes(s *recorded) (all []eventlog.Outcome) {
	for _, e := range s.events {
		switch b := e.Body.(type) {
		case *eventlog.ToolReturned:
			all = append(all, b.Outcome)
		case *eventlog.CallClosed:
			all = append(all, b.Outcome)
		}
	}
	return all
}

const ok, unknown = eventlog.OutcomeOK, eventlog.OutcomeUnknown

func TestAConversationIsOneSessionThatCanBeSeenAsItRuns(t *testing.T) {
	eachAPI(t, func(t *testing.T, r *rig, c *chat) {
		c.more = object{"temperature": 0.5, "max_tokens": 64, "stop": "END"}
		finish := r.begin(c)
		equal(t, "the phase in a request", r.sessions()[0].Phase(), fold.PhaseAsked)
		finish(r.reply(c, calls("ls")))
		equal(t, "the open calls", len(r.sessions()[0].Batch()), 1)
		r.ask(c.add(calls("ls")), says("Done."))
		equal(t, "the status after an answer", r.sessions()[0].Status(), fold.StatusCompleted)
		c.prompt = "You help briefly."
		r.ask(c.add(user("Again.")), calls("pwd"))

		s := r.finish(3)[0]
		equal(t, "the listed sessions", r.Sessions(), []string{s.Session()})
		start := s.Started()
		equal(t, "the setup", []any{start.Model, start.Prompt, start.Tools[0].Name, start.Settings.String()},
			[]any{"claude-sonnet-4-5", "You help.", "run", `temperature 0.5, max_tokens 64, stop ["END"]`})
		equal(t, "the changes of setup and history", []int{len(eventsOf[*eventlog.AgentChanged](s)), len(eventsOf[*eventlog.HistoryEdited](s))}, []int{1, 0})
		equal(t, "the spend", s.Spend(), fold.Spend{Usage: &eventlog.Usage{Input: 300, Output: 30}, Cost: new(eventlog.USD(0.00135))})
		equal(t, "the outcomes", outcomes(s), []eventlog.Outcome{ok, unknown})
		equal(t, "the end", s.StopReason(), eventlog.StopTranscriptEnd)
	})
}

func TestRetriesStayInTheirSession(t *testing.T) {
	eachAPI(t, func(t *testing.T, r *rig, c *chat) {
		r.begin(c)(overloaded)
		r.ask(c, calls("ls"))
		cut := r.reply(c, says("Do"))
		cut.Broken = "the stream was cut"
		r.begin(c)(cut)
		r.begin(c)(cut)
		r.begin(c)(r.reply(c, calls("rm"))) // The program does not like this reply, and asks again.

		// The client retries before the recorder has learned that the first attempt failed.
		first, second := r.begin(c), r.begin(c)
		first(traffic.Response{Broken: "cancelled"})
		second(r.reply(c, says("Done.")))
		r.begin(c.add(says("Done."), user("More.")))(traffic.Response{Status: http.StatusUnauthorized, Body: []byte("no")})

		s := r.finish(3)[0]
		equal(t, "the failures", len(eventsOf[*eventlog.ModelFailed](s)), 5)
		equal(t, "the outcomes", outcomes(s), []eventlog.Outcome{ok, unknown})
		equal(t, "the end", s.StopReason(), eventlog.StopModelAuth)
	})
}

func TestConversationsWithTheSameWordsAreKeptApart(t *testing.T) {
	for _, api := range apis {
		r := newRig(t, journal.Config{})
		a, b := &chat{api: api, steps: []step{user("Hi.")}}, &chat{api: api, steps: []step{user("Hi.")}}
		for _, s := range []step{calls("ls"), calls("ls"), says("Done.")} {
			first, second := r.begin(a), r.begin(b)
			second(r.reply(b, s))
			first(r.reply(a, s))
			a.add(s)
			b.add(s)
		}
		r.ask(a.with(user("Other."), says("Done."), user("And?")), says("Nothing.")) // It shares only a common reply.
		for _, s := range r.finish(3, 3, 1) {
			equal(t, "the parent", s.Started().Parent, "")
		}
	}
}

func TestEditsAreStoredAsEdits(t *testing.T) {
	const summary = "We listed the notes, and found that three of them are stale."
	edits := map[string]func(c *chat) *chat{
		"trim":    func(c *chat) *chat { return c.with(c.steps[3:]...).add(user("Go on.")) },
		"rewind":  func(c *chat) *chat { return c.with(c.steps[:2]...).add(user("No, stop.")) },
		"compact": func(c *chat) *chat { return c.with(user("Summary: " + summary)) },
		"keep the tail": func(c *chat) *chat {
			return c.with(user("Summary: little.")).add(c.steps[2:]...).add(user("Go on."))
		},
		"shorten a result": func(c *chat) *chat {
			c = c.with(slices.Clone(c.steps)...)
			c.steps[1].result = "[cleared]"
			return c.add(user("Go on."))
		},
		"reword the reply": func(c *chat) *chat { return c.with(c.steps[:3]...).add(says("Stale."), user("Go on.")) },
	}
	for name, edit := range edits {
		t.Run(name, func(t *testing.T) {
			eachAPI(t, func(t *testing.T, r *rig, c *chat) {
				r.ask(edit(r.ask(c, calls("ls"), calls("cat"), says(summary))), calls("rm"), says("Done."))
				s := r.finish(5)[0]
				equal(t, "the edits", len(eventsOf[*eventlog.HistoryEdited](s)), 1)
				equal(t, "the outcomes", outcomes(s), []eventlog.Outcome{ok, ok, ok})
			})
		})
	}
}

func TestRepliesThatWereNeverObservedAreNoTurns(t *testing.T) {
	eachAPI(t, func(t *testing.T, r *rig, c *chat) {
		c.add(calls("example"), says("Like so."))
		r.ask(c.with(c.steps...).add(user("First.")), calls("ls"), says("One."))
		c.session += c.session
		r.ask(c.with(c.steps...).add(user("Second.")), says("Two."))
		equal(t, "the goal", r.finish(2, 1)[1].Goal(), "Second.")
	})
}

func TestASubagentIsAChildOfTheCallThatStartedIt(t *testing.T) {
	eachAPI(t, func(t *testing.T, r *rig, c *chat) {
		r.ask(c, calls("Count the apples"))
		helper := c.with(user("Count the apples"))
		r.ask(helper, calls("wc"), says("Three."))
		r.ask(c, says("Done."))
		all := r.finish(2, 2)
		equal(t, "the parent", all[1].Started().Parent, all[0].Session())
		call := eventsOf[*eventlog.ReplyCommitted](all[0])[0].Calls[0]
		equal(t, "the children", all[0].Subagents(), []eventlog.Subagent{{Session: all[1].Session(), Call: call}})
		equal(t, "the outcomes", outcomes(all[0]), []eventlog.Outcome{ok})
	})
}

func claude() *chat {
	return &chat{api: traffic.Messages, session: "s1", isClaude: true, prompt: "Primary working directory: /work/notes\n", steps: []step{user("Tidy.")}}
}

func TestClaudeCodesSideRequestsAndSubagentsLeaveItsConversationAlone(t *testing.T) {
	r, c := newRig(t, journal.Config{}), claude()
	title := c.with(user("Name this: Tidy."))
	title.noTools = true
	r.ask(title, says("Tidying"))
	r.ask(c, calls("ls"), calls("cat"))
	forked := c.with(c.steps...).add(user("You are a fork."))
	forked.agent = "a1"
	r.ask(forked, says("Forked."))
	r.ask(c.with(c.steps[:2]...).add(user("Sum it up.")), says("Listed."))
	r.ask(c.with(c.steps[:2]...).add(user("Your task is to create a detailed summary.")), says("Listed."))
	r.ask(c, says("Done."))
	r.ask(c.with(c.steps...).add(user("[SUGGESTION MODE: guess]")), says("commit"))

	all := r.finish(1, 3, 1, 3)
	main := all[1]
	equal(t, "the ids", []string{main.Session(), all[2].Session()}, []string{"rec-s1", "rec-s1.a1"})
	equal(t, "the children", main.ChildIDs(), []string{all[0].Session(), all[2].Session(), all[3].Session()})
	for i, side := range []bool{true, false, false, true} {
		equal(t, "whether "+all[i].Session()+" has side requests", all[i].exchanges[0].Side, side)
	}
	equal(t, "the outcomes", outcomes(main), []eventlog.Outcome{ok, ok})
	equal(t, "the changes", len(eventsOf[*eventlog.AgentChanged](main))+len(eventsOf[*eventlog.HistoryEdited](main)), 0)
	equal(t, "the client and its folder", []string{main.Started().Origin.Format, main.Folder(), main.Labels()["project"]},
		[]string{"claude-code", "/work/notes", "notes"})
}

func TestResultsThatOnlyARequestForASummaryHasAreKept(t *testing.T) {
	r, c := newRig(t, journal.Config{}), claude()
	r.ask(c, calls("ls"))
	r.ask(c.with(c.steps...).add(user("Your task is to create a detailed summary.")), says("Listed."))
	r.ask(c.with(user("This session is being continued from a previous conversation. Listed.")), says("Done."))
	main := r.finish(2, 1)[0]
	equal(t, "the outcomes", outcomes(main), []eventlog.Outcome{ok})
	equal(t, "the user's messages", len(eventsOf[*eventlog.UserSpoke](main)), 1)
}

func TestRequestsThatRunSideBySideBranch(t *testing.T) {
	eachAPI(t, func(t *testing.T, r *rig, c *chat) {
		r.ask(c, calls("ls"))
		other := c.with(c.steps...)
		first, second := r.begin(c), r.begin(other)
		first(r.reply(c, calls("left")))
		second(r.reply(c, calls("right")))
		r.ask(other.add(calls("right")), says("Right."))
		r.ask(c.add(calls("left")), says("Left."))
		all := r.finish(3, 2)
		equal(t, "the parent", all[1].Started().Parent, all[0].Session())
		equal(t, "the outcomes", append(outcomes(all[0]), outcomes(all[1])...), []eventlog.Outcome{ok, ok, ok})
	})
}

func TestTheProviderMayHoldTheHistory(t *testing.T) {
	for _, member := range []string{"previous_response_id", "conversation"} {
		r := newRig(t, journal.Config{})
		whole := &chat{api: traffic.Responses}
		ask := func(after string, input any, response traffic.Response) {
			part := whole.with()
			if part.more = (object{"input": input, member: after}); member == "conversation" {
				part.more[member] = object{"id": "conv_1"}
			}
			must(r.beginRequest(part.request(), whole.said()))(response)
		}
		whole.add(user("Tidy."))
		ask("", "Tidy.", whole.response("r1", calls("ls")))
		result := whole.add(calls("ls")).messages()[2:]
		ask("r1", result, overloaded)
		ask("r1", result, whole.response("r2", says("Done.")))
		if member == "conversation" {
			r.restart(journal.Config{})
		}
		whole.add(says("Done."), user("More."))
		ask("r2", "More.", whole.response("r3", says("No.")))
		equal(t, "the edits", len(eventsOf[*eventlog.HistoryEdited](r.finish(3)[0])), 0)
	}
}

func TestASessionWhoseStartOnlyTheProviderHasSaysSo(t *testing.T) {
	r := newRig(t, journal.Config{})
	r.ask(&chat{api: traffic.Responses, steps: []step{user("More.")}, more: object{"previous_response_id": "elsewhere"}}, says("No."))
	equal(t, "the missing content", r.finish(1)[0].Started().Origin.MissingContent, true)
}

func TestAReferenceStandsForAnItemOfAReply(t *testing.T) {
	r, c := newRig(t, journal.Config{}), &chat{api: traffic.Responses, steps: []step{user("Hi.")}}
	r.begin(c)(traffic.Response{Status: http.StatusOK, Body: []byte(`{"output":[{"id":"msg_1","role":"assistant","content":"Hello."}]}`)})
	c.add(says("Hello."), user("Bye."))
	c.more = object{"input": []any{c.messages()[0], object{"type": "item_reference", "id": "msg_1"}, c.messages()[2]}}
	r.ask(c, says("Bye."))
	r.finish(2)
}

func TestALaterProcessGoesOnWithANamedConversation(t *testing.T) {
	for _, api := range apis {
		r, c := newRig(t, journal.Config{}), &chat{api: api, session: "a name with spaces", steps: []step{user("Tidy.")}}
		r.ask(c, calls("ls"))
		earlier := r.Journal
		r.restart(journal.Config{})
		r.begin(c) // This process is killed in a request.
		r.restart(journal.Config{})
		r.ask(c, says("Done."))
		r.Journal = earlier // The first has missed all that.
		r.ask(c.add(user("More.")), says("No."))
		s := r.finish(3)[0]
		equal(t, "the edits", len(eventsOf[*eventlog.HistoryEdited](s)), 0)
		equal(t, "the outcomes", outcomes(s), []eventlog.Outcome{ok})
		runs := map[string]bool{}
		for _, e := range s.exchanges {
			runs[e.Request.Labels[journal.RunLabel]] = true
		}
		equal(t, "the runs", len(runs), 3)
	}
}

func TestOthersMayAppendToASessionInARequest(t *testing.T) {
	eachAPI(t, func(t *testing.T, r *rig, c *chat) {
		finish := r.begin(c)
		s := r.sessions()[0]
		must(eventlog.Append(t.Context(), r.log, s.Session(), s.Head(), eventlog.Event{Body: &eventlog.Labelled{Labels: map[string]string{"a": "b"}}}))
		finish(r.reply(c, calls("ls")))
		r.ask(c.add(calls("ls")), says("Done."))
		s = r.finish(2)[0]
		equal(t, "the requests and the label", []any{len(s.exchanges), s.Labels()["a"]}, []any{2, "b"})
	})
}

func TestAnIdleSessionEndsAndCanStillGoOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, c := newRig(t, journal.Config{}), &chat{api: traffic.Chat, steps: []step{user("Tidy.")}}
		r.ask(c, calls("ls"))
		<-time.After(2 * time.Hour) // The test has a clock of its own.
		equal(t, "the end", r.sessions()[0].StopReason(), eventlog.StopTranscriptEnd)
		r.ask(c, says("Done."))
		r.finish(2)
	})
}

func TestOnlySoManySessionsStayInMemory(t *testing.T) {
	r, first := newRig(t, journal.Config{}), &chat{api: traffic.Chat, steps: []step{user("Tidy.")}}
	r.ask(first, calls("ls"))
	for i := range 1000 {
		r.ask(first.with(user(fmt.Sprint(i))), says("Yes."))
	}
	id := r.Sessions()[0]
	equal(t, "the end", must(fold.LoadEvents(t.Context(), r.log, id)).StopReason(), eventlog.StopTranscriptEnd)
	r.ask(first, says("Done."))
	equal(t, "the turns", must(fold.LoadEvents(t.Context(), r.log, id)).Counts().Turns, 2)
	equal(t, "the error of Close", r.Close(t.Context()), nil)
}

// actor is one conversation of the property.
type actor struct {
	*chat
	name    string
	finish  func(traffic.Response) // is set while a request is in flight
	replies int
}

// act takes the conversation one step further.
func (a *actor) act(r *rig, random *rand.Rand) {
	if a.finish == nil {
		a.finish = r.begin(a.chat)
		return
	}
	finish, text := a.finish, fmt.Sprint("reply ", a.replies, " of ", a.name, ", which says enough to be its own")
	a.finish = nil
	reply := []step{says(text), calls(text)}[random.IntN(2)]
	response := r.reply(a.chat, reply)
	switch roll := random.IntN(10); {
	case roll == 0:
		finish(overloaded)
		return
	case roll == 1:
		response.Broken = "the stream was cut"
		finish(response)
		return
	case roll == 2 && slices.ContainsFunc(a.steps, func(s step) bool { return s.user == "" }): // The program will ask the same again.
		finish(response)
		a.replies++
		return
	}
	finish(response)
	a.replies++
	if a.add(reply); reply.call == "" {
		a.add(user("Go on."))
	}
	a.edit(random)
}

// edit sometimes changes the history. It leaves a reply in it, as a program that sends no header must.
func (a *actor) edit(random *rand.Rand) {
	var replies []int
	for i, s := range a.steps {
		if s.user == "" {
			replies = append(replies, i)
		}
	}
	steps, at := slices.Clone(a.steps), replies[random.IntN(len(replies))]
	switch random.IntN(12) {
	case 0:
		a.steps = steps[at:]
	case 1:
		a.steps = append([]step{user("A summary.")}, steps[at:]...)
	case 2:
		a.steps = slices.Concat(steps[:at+1], []step{user("Try another way.")})
	case 3:
		steps[at].result, a.steps = "[cleared]", steps
	case 4:
		a.prompt = fmt.Sprint("It is ", a.replies, " o'clock.")
	}
}

func TestInterleavedConversationsAreEachOneSession(t *testing.T) {
	seeds := 60
	if testing.Short() {
		seeds = 8
	}
	for seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r, random := newRig(t, journal.Config{}), rand.New(rand.NewPCG(uint64(seed), 0))
			actors := make([]*actor, 6)
			for i := range actors {
				c := &chat{api: apis[random.IntN(len(apis))], steps: []step{user([]string{"Hi.", "Tidy."}[random.IntN(2)])}}
				if actors[i] = (&actor{chat: c, name: fmt.Sprint("actor", i)}); random.IntN(3) == 0 {
					c.session = actors[i].name
				}
			}
			for range 120 {
				actors[random.IntN(len(actors))].act(r, random)
			}
			want := map[string]int{}
			for _, a := range actors {
				for a.replies == 0 || a.finish != nil {
					a.act(r, random)
				}
				want[a.name] = a.replies
			}
			equal(t, "the turns", turnsByActor(t, r.finish()), want)
		})
	}
}

var actorName = regexp.MustCompile(`actor\d`)

// turnsByActor checks that each session has the replies of one actor, and that no actor has two sessions.
func turnsByActor(t *testing.T, sessions []*recorded) map[string]int {
	t.Helper()
	got := map[string]int{}
	for _, s := range sessions {
		owners := map[string]bool{}
		for _, reply := range eventsOf[*eventlog.ModelReplied](s) {
			owners[actorName.FindString(fmt.Sprint(textsOf(t, []eventlog.Message{{Content: reply.Content}})))] = true
		}
		equal(t, "the conversations of a session", len(owners), 1)
		for owner := range owners {
			equal(t, "the turns of "+owner+" in another session", got[owner], 0)
			got[owner] = s.Counts().Turns
		}
	}
	return got
}
