package simulation

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
)

// history is what has happened in a run, up to the first check that failed.
type history struct {
	step    int
	lines   []line
	reached map[situation]int
	failure *failure
	over    bool // the run is being cleared away
}

type line struct {
	step      int
	who, what string
	events    []eventlog.Event
}

type failure struct {
	check  check
	detail string
}

func (h *history) note(who, what string) { h.add(line{who: who, what: what}) }

func (h *history) noteAppend(who, session string, events []eventlog.Event) {
	h.add(line{who: who, what: "stores in " + session, events: events})
}

func (h *history) add(l line) {
	if h.failure == nil && !h.over {
		l.step = h.step
		h.lines = append(h.lines, l)
	}
}

func (h *history) reach(s situation, who, what string) {
	h.reached[s]++
	h.note(who, what)
}

func (h *history) fail(broken check, format string, args ...any) {
	if h.failure == nil && !h.over {
		h.failure = &failure{broken, fmt.Sprintf(format, args...)}
	}
}

func (h *history) String() string {
	var text strings.Builder
	for _, l := range h.lines {
		fmt.Fprintf(&text, "%4d %-6s %s\n", l.step, l.who, l.what)
		for _, e := range l.events {
			body, _ := json.Marshal(e.Body)
			brief := strings.ReplaceAll(strings.ReplaceAll(string(body), filler, "…"), `"`, "")
			fmt.Fprintf(&text, "%16d %s %s %.160s\n", e.Seq, e.At.Time().Format("15:04:05.000"), e.Body.Kind(), strings.TrimPrefix(brief, "{}"))
		}
	}
	return text.String()
}
