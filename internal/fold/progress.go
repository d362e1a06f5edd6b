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

// Progress is what the model has reported through the progress tool, and what has become of those reports.
type Progress struct {
	// Facts are the things that the model says are done. One with a Proof has been confirmed.
	Facts []eventlog.Fact
	// Reported counts the facts ever reported, with those that have been withdrawn or forgotten.
	Reported int
	// Open are the tasks that remain, and Recheck is what to check again after an interruption.
	Open    []string
	Lessons []string
	Recheck []string
	// Interrupted is set after an interruption, until the model has been reminded of Recheck.
	Interrupted bool
}

// report takes a successful call of the progress tool. proof is the event that confirms it, or zero.
func (p *Progress) report(c *Call, proof uint64) {
	var report eventlog.ProgressReport
	if json.Unmarshal([]byte(c.Args), &report) != nil {
		return
	}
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
	if len(p.Facts) == maxFacts { // The oldest unconfirmed fact makes way, or else the oldest of all.
		oldest := max(slices.IndexFunc(p.Facts, func(f eventlog.Fact) bool { return f.Proof == 0 }), 0)
		p.Facts = slices.Delete(p.Facts, oldest, oldest+1)
	}
	p.Reported++
	p.Facts = append(p.Facts, eventlog.Fact{ID: p.Reported, Text: report.Done, Turn: c.Turn, Proof: proof})
}

func (p *Progress) fact(id int) *eventlog.Fact {
	if i := slices.IndexFunc(p.Facts, func(f eventlog.Fact) bool { return f.ID == id }); i >= 0 {
		return &p.Facts[i]
	}
	return nil
}

func (p *Progress) confirm(id int, proof uint64) {
	if fact := p.fact(id); fact.Proof == 0 {
		fact.Proof = proof
	}
}

func (p *Progress) withdraw(id int) {
	p.Facts = append([]eventlog.Fact(nil), slices.DeleteFunc(p.Facts, func(f eventlog.Fact) bool { return f.ID == id })...)
}

func (p *Progress) takeHandoff(h *eventlog.Handoff) {
	p.Open, p.Lessons = h.Open, slices.Clip(h.Lessons)
}

func (p *Progress) interrupt() { p.Interrupted = true }

func (p *Progress) reminded() { p.Interrupted = false }

func (s *State) factJudged(b *eventlog.FactJudged) {
	switch {
	case s.progress.fact(b.Fact) == nil:
	case b.Holds:
		s.progress.confirm(b.Fact, s.session.Head.Seq)
	default:
		s.progress.withdraw(b.Fact)
		s.mention(eventlog.Text(b.Message))
	}
}

// Progress is what the model has reported of its work, with the latest [MaxLessons] lessons.
func (s *State) Progress() Progress {
	p := s.progress
	p.Lessons = last(p.Lessons, MaxLessons)
	return p
}

// MustRecheck reports whether the work has been interrupted, and the model is yet to hear what it should check again.
func (s *State) MustRecheck() bool { return s.progress.Interrupted && len(s.progress.Recheck) > 0 }

// Fact finds a fact that has not been withdrawn or forgotten, or returns nil.
func (s *State) Fact(id int) *eventlog.Fact { return s.progress.fact(id) }
