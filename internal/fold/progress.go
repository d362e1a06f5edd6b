package fold

import (
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/agentlog/agentlog/eventlog"
)

// These bound what the state keeps of a session's progress. The log has the rest.
const (
	maxFacts = 256
	// MaxLessons is how many lessons are kept.
	MaxLessons = 32
)

// ControlRecheck reminds the model of what it should check again after an interruption.
const ControlRecheck = "runtime.recheck"

// Progress is what the model has reported, and what has become of it.
type Progress struct {
	Facts    []eventlog.Fact
	Reported int // facts, those withdrawn and forgotten included
	Open     []string
	Lessons  []string
	Recheck  []string
	// Interrupted is set until the model has been reminded of Recheck.
	Interrupted bool
}

// Progress is what the model has reported of its work, with the latest [MaxLessons] lessons.
func (s *State) Progress() Progress {
	p := s.f.Progress
	p.Lessons = last(p.Lessons, MaxLessons)
	return p
}

// MustRecheck reports whether the work has been interrupted, and the model is yet to hear what it should check again.
func (s *State) MustRecheck() bool { return s.f.Progress.Interrupted && len(s.f.Progress.Recheck) > 0 }

// Fact finds a fact that has not been withdrawn or forgotten, or returns nil.
func (s *State) Fact(id int) *eventlog.Fact {
	if i := slices.IndexFunc(s.f.Progress.Facts, func(fact eventlog.Fact) bool { return fact.ID == id }); i >= 0 {
		return &s.f.Progress.Facts[i]
	}
	return nil
}

// reported takes a successful call of the progress tool. If the tool has a check, its result is the proof.
func (s *State) reported(c *Call, checked bool) {
	var report eventlog.ProgressReport
	if json.Unmarshal([]byte(c.Args), &report) != nil {
		return
	}
	p := &s.f.Progress
	if report.Open != nil {
		p.Open = append([]string(nil), report.Open...)
	}
	if report.Recheck != nil {
		p.Recheck, p.Interrupted = append([]string(nil), report.Recheck...), false
	}
	if report.Lesson != "" && !slices.Contains(p.Lessons, report.Lesson) {
		p.Lessons = appendBounded(p.Lessons, report.Lesson, MaxLessons)
	}
	if report.Done == "" {
		return
	}
	p.Reported++
	fact := eventlog.Fact{ID: p.Reported, Text: report.Done, Turn: c.Turn}
	if checked {
		fact.Proof = s.f.Head.Seq
	}
	if len(p.Facts) == maxFacts { // the oldest that is only proposed makes way, or else the oldest
		oldest := max(slices.IndexFunc(p.Facts, func(f eventlog.Fact) bool { return f.Proof == 0 }), 0)
		p.Facts = slices.Delete(p.Facts, oldest, oldest+1)
	}
	p.Facts = append(p.Facts, fact)
}

func (s *State) factJudged(b *eventlog.FactJudged) {
	switch fact, p := s.Fact(b.Fact), &s.f.Progress; {
	case fact == nil:
	case !b.Holds:
		p.Facts = append([]eventlog.Fact(nil), slices.DeleteFunc(p.Facts, func(f eventlog.Fact) bool { return f.ID == b.Fact })...)
		s.mention(eventlog.Text(b.Message))
	case fact.Proof == 0:
		fact.Proof = s.f.Head.Seq
	}
}
