package codex

import (
	"cmp"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/jsonfile"
	"github.com/agentlog/agentlog/internal/loose"
	"github.com/agentlog/agentlog/internal/observed"
	"github.com/agentlog/agentlog/replay/transcript/internal/convo"
)

// Follower reads a rollout that is still being written, from its start or from one of its turns.
type Follower struct {
	*reader
	before saved
}

// saved is what a reader knows of the earlier lines when a turn begins.
type saved struct {
	ID, ForkedFrom, Parent, Model, Task string

	Total    eventlog.Usage
	Early    *eventlog.Usage
	Carried  []eventlog.ModelUsage
	Unpaired [][3]int64 // the input, the output and the count
	Records  bool       // the rollout has usage records
	// A reply's identity depends on how many of its task have had the same first call. Answers counts those that had none.
	// Repeats counts those that had LastCall, since some gateways give every call the same id.
	Answers, Repeats int
	LastCall         string
}

// maxUnpaired bounds what is saved. In a version that writes no records, no count ever finds its pair.
const maxUnpaired = 8

// Follow returns a reader that goes on from where [Follower.Saved] was called. For a file's start, text is empty.
func Follow(text string) *Follower {
	f := &Follower{reader: newReader()}
	s := &f.before
	if json.Unmarshal([]byte(text), s) != nil {
		return f
	}
	f.identify(&sessionMeta{ID: loose.Scalar(s.ID), ForkedFrom: loose.Scalar(s.ForkedFrom), Parent: loose.Scalar(s.Parent)})
	f.Model, f.task = loose.Scalar(s.Model), loose.Scalar(s.Task)
	f.meter = meter{total: s.Total, early: s.Early, carried: s.Carried, inherited: f.header.inherits(f.task), unpaired: map[[2]int64]int{}}
	for _, u := range s.Unpaired {
		f.meter.unpaired[[2]int64{u[0], u[1]}] = int(u[2])
	}
	if s.Records {
		f.meter.recorded = map[recordKey]bool{{}: true}
	}
	return f
}

// ReadLine reads one line.
func (f *Follower) ReadLine(d *jsonfile.Document, v jsonfile.Value) error {
	header, err := f.readLine(d, v)
	f.identify(&header)
	return err
}

// Saved returns what [Follow] needs in order to go on from here.
func (f *Follower) Saved() string {
	m := &f.meter
	s := saved{
		ID: f.ID, ForkedFrom: string(f.header.ForkedFrom), Parent: string(f.header.parent()), Model: string(f.Model), Task: string(f.task),
		Total: m.total, Early: m.early, Carried: m.carried, Records: len(m.recorded) > 0,
	}
	if t := f.Latest; t != nil {
		s.LastCall = firstCall(t)
	}
	s.LastCall = cmp.Or(s.LastCall, f.before.LastCall)
	s.Answers, s.Repeats = f.replies(""), f.replies(s.LastCall)
	for used, n := range m.unpaired {
		if n == 0 {
			delete(m.unpaired, used)
		} else if s.Records && len(s.Unpaired) < maxUnpaired {
			s.Unpaired = append(s.Unpaired, [3]int64{used[0], used[1], int64(n)})
		}
	}
	text, _ := json.Marshal(&s, json.OmitZeroStructFields(true), loose.Lenient) // It is plain data.
	return string(text)
}

// replies counts those of the present task whose first call has an id, which is empty for the ones that made no calls.
func (f *Follower) replies(call string) (n int) {
	for _, step := range slices.Backward(f.Steps) {
		switch t := step.Turn; {
		case t == nil:
		case t.Task != string(f.task):
			return n
		case firstCall(t) == call:
			n++
		}
	}
	switch {
	case string(f.task) != f.before.Task:
	case call == "":
		n += f.before.Answers
	case call == f.before.LastCall:
		n += f.before.Repeats
	}
	return n
}

// Inherited reports whether the task under way was copied from another session.
func (f *Follower) Inherited() bool { return f.meter.inherited }

// SoFar returns the conversation that has been read.
func (f *Follower) SoFar() *convo.Conversation { return f.Conversation }

// Finish gives the replies their identities.
func (f *Follower) Finish() {
	if len(f.Steps) > 0 {
		f.Steps[0].At = cmp.Or(f.Steps[0].At, f.header.Timestamp.Time())
	}
	var identities observed.TaskReplies
	for range f.before.Answers {
		identities.Next(f.before.Task, "")
	}
	for i := 0; i < f.before.Repeats && f.before.LastCall != ""; i++ {
		identities.Next(f.before.Task, f.before.LastCall)
	}
	identifyReplies(f.Conversation, &identities)
}
