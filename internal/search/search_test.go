package search_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/search"
)

func TestToolNamesFailuresAndReasonsAreFound(t *testing.T) {
	call := &eventlog.ToolCall{ID: "c1", Tool: "refund", Args: `{"fund":900}`}
	bodies := []eventlog.Body{
		&eventlog.Started{},
		&eventlog.TurnBegan{Turn: 1},
		&eventlog.ModelFailed{Error: "status 401", Received: &eventlog.Received{Status: 401, Text: `{"message":"bad key"}`}},
		&eventlog.Paused{Message: "status 401"},
		&eventlog.ModelReplied{Content: eventlog.Content{{Call: call}}},
		&eventlog.Ruled{Call: "c1", Verdict: eventlog.VerdictAsk, Message: "over the limit"},
		&eventlog.ApprovalGiven{Call: "c1", Author: eventlog.Author{Why: "looks like fraud"}},
		&eventlog.ApprovalGiven{Call: "c1", Granted: true, Args: `{"sum":"echo edited"}`, Author: eventlog.Author{Why: "a typo"}},
		&eventlog.ToolReturned{Call: "c1", Content: eventlog.Text(strings.Repeat("\x1b[41m \x1b[0m", 9) + "This is \x1b[1mnot\x1b[0m tsc" + strings.Repeat("\x1b[0m", 20))},
		&eventlog.DoubtResolved{Call: "c1", Author: eventlog.Author{Why: "the bank has it"}},
		&eventlog.PauseRequested{Author: eventlog.Author{Why: "lunch"}},
		&eventlog.Amended{Author: eventlog.Author{Why: "more room"}},
		&eventlog.Ended{Reason: eventlog.StopPolicy, Message: "too many denials"},
	}
	events := func(yield func(eventlog.Event, error) bool) {
		for i, body := range bodies {
			event := eventlog.Event{Body: body}
			if event.Seq = uint64(i + 1); !yield(event, nil) {
				return
			}
		}
	}
	for text, want := range map[string]string{
		"refund":      `call: refund {"fund":900}`,
		"fund":        `arguments: {"fund":900}`,
		"bad key":     `failure: status 401 {"message":"bad key"}`,
		"401":         `failure: status 401 {"message":"bad key"}`,
		"the limit":   "context: over the limit",
		"fraud":       "reason: looks like fraud",
		"denials":     "reason: too many denials",
		"echo edited": `arguments: {"sum":"echo edited"}`,
		"typo":        "reason: a typo",
		"is not tsc":  "context: This is not tsc",
		"bank":        "reason: the bank has it",
		"lunch":       "reason: lunch",
		"more room":   "reason: more room",
	} {
		query, err := search.New(text)
		if err != nil {
			t.Fatal(err)
		}
		matches, err := query.In("s", events)
		if err != nil || len(matches) != 1 || fmt.Sprint(matches[0].Kind, ": ", matches[0].Excerpt) != want {
			t.Errorf("%q finds %+v, %v; want %s", text, matches, err, want)
		}
	}
}
