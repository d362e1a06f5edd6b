package compare

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay/internal/args"
)

// Match is what it takes for session B to match session A.
type Match string

// The ways to match.
const (
	Strict   Match = "strict"    // the same steps in the same order
	InOrder  Match = "in-order"  // every step of A, in A's order, with any others among them
	AnyOrder Match = "any-order" // every step of A, as often as A has it, with any others
)

// Edit is what became of a step on the way from A to B.
type Edit string

// The edits.
const (
	Same     Edit = "same"
	Inserted Edit = "inserted"
	Removed  Edit = "removed"
	Changed  Edit = "changed" // a call to the same tool with other arguments, or other words
	Moved    Edit = "moved"
)

// Allows reports whether sessions with such an edit between them can still match.
func (m Match) Allows(e Edit) bool {
	return e == Same || e == Inserted && m != Strict || e == Moved && m == AnyOrder
}

// DiffOptions say what is compared, and how. The zero value is a strict match of the calls.
type DiffOptions struct {
	Match Match
	// Ignore is the paths of arguments, such as timestamp, items.*.id or book_*:note.
	Ignore []string
	// Text compares the user's and the model's words too.
	Text bool
}

// Validate returns the error that [Diff] would.
func (o DiffOptions) Validate() error {
	if !slices.Contains([]Match{"", Strict, InOrder, AnyOrder}, o.Match) {
		return eventlog.Invalid(fmt.Errorf("the match is %s, %s or %s, not %.80q", Strict, InOrder, AnyOrder, o.Match))
	}
	_, err := args.Ignoring(o.Ignore...)
	return eventlog.Invalid(err)
}

// Line is a step of one session, or of both.
type Line struct {
	Edit Edit  `json:"edit"`
	A    *Step `json:"a"`
	B    *Step `json:"b"`
	// Paths are where the arguments of a changed call differ. The empty path is the whole.
	Paths []string `json:"paths,omitempty"`
	// OtherResult says that the same call is known to have had a different result in B. That does not affect the match.
	OtherResult bool `json:"other_result,omitzero"`
}

// DiffSummary counts the lines by their [Edit], and judges them.
type DiffSummary struct {
	Match Match `json:"match"`
	// Matches is nil if no difference was found but none can be ruled out: A has no step, or some calls are hidden.
	Matches      *bool `json:"matches"`
	Same         int   `json:"same"`
	Inserted     int   `json:"inserted"`
	Removed      int   `json:"removed"`
	Changed      int   `json:"changed"`
	Moved        int   `json:"moved"`
	OtherResults int   `json:"other_results"`
	// Rough says that the sessions differ so much that a shorter diff may exist. Matches is still right.
	Rough bool `json:"rough"`
}

// Difference is two sessions, aligned.
type Difference struct {
	Summary DiffSummary `json:"summary"`
	Lines   []Line      `json:"lines"`
}

// Diff aligns two sessions, so that a step which only one has is one line. Ids, times, and the order
// of keys in arguments do not count, nor does how the calls are spread over turns.
func Diff(a, b *Trajectory, o DiffOptions) (*Difference, error) {
	filter, err := args.Ignoring(o.Ignore...)
	if err = cmp.Or(err, o.Validate()); err != nil {
		return nil, err
	}
	d := differ{filter: filter, a: sequenceOf(a, filter, o.Text), b: sequenceOf(b, filter, o.Text)}
	d.Summary.Match = cmp.Or(o.Match, Strict)
	links, rough := align(d.a.keys, d.b.keys)
	d.Summary.Rough = rough
	d.findMoves(links)
	from := link{}
	for _, l := range links {
		d.addGap(from, l)
		d.add(Same, d.a.steps[l.a], d.b.steps[l.b])
		from = link{l.a + 1, l.b + 1}
	}
	d.addGap(from, link{len(d.a.steps), len(d.b.steps)})

	differs := slices.ContainsFunc(d.Lines, func(l Line) bool { return !d.Summary.Match.Allows(l.Edit) })
	if differs || len(d.a.steps) > 0 && !a.HiddenCalls && !b.HiddenCalls {
		d.Summary.Matches = new(!differs)
	}
	return &d.Difference, nil
}

// sequence is the steps that are compared, and a key for each that equal steps share.
type sequence struct {
	steps []*Step
	keys  []string
}

func sequenceOf(t *Trajectory, filter args.Filter, withText bool) (s sequence) {
	for i := range t.Steps {
		if step := &t.Steps[i]; step.Kind == StepCall || withText {
			s.steps, s.keys = append(s.steps, step), append(s.keys, string(step.Kind)+" "+filter.Key(step.call())+step.Text)
		}
	}
	return s
}

type differ struct {
	Difference
	filter args.Filter
	a, b   sequence
	// movedFrom maps a moved step's position in B to its position in A. movedAway is the set of those positions in A.
	movedFrom map[int]int
	movedAway map[int]bool
}

// findMoves pairs the equal steps that the alignment has left unlinked.
func (d *differ) findMoves(links []link) {
	linkedA, linkedB := make([]bool, len(d.a.keys)), make([]bool, len(d.b.keys))
	for _, l := range links {
		linkedA[l.a], linkedB[l.b] = true, true
	}
	left := map[string][]int{}
	for i, key := range d.a.keys {
		if !linkedA[i] {
			left[key] = append(left[key], i)
		}
	}
	d.movedFrom, d.movedAway = map[int]int{}, map[int]bool{}
	for j, key := range d.b.keys {
		if like := left[key]; !linkedB[j] && len(like) > 0 {
			d.movedFrom[j], d.movedAway[like[0]], left[key] = like[0], true, like[1:]
		}
	}
}

// addGap adds the steps between two links. Those that have not moved are aligned again, by their tools alone.
func (d *differ) addGap(from, to link) {
	var toolsA, toolsB []string
	for i := from.a; i < to.a; i++ {
		toolsA = append(toolsA, toolOf(d.a.steps[i], d.movedAway[i], "a"))
	}
	for j := from.b; j < to.b; j++ {
		_, moved := d.movedFrom[j]
		toolsB = append(toolsB, toolOf(d.b.steps[j], moved, "b"))
	}
	links, rough := align(toolsA, toolsB)
	d.Summary.Rough = d.Summary.Rough || rough
	next := from
	for _, l := range links {
		at := link{from.a + l.a, from.b + l.b}
		d.addUnlinked(next, at)
		d.add(Changed, d.a.steps[at.a], d.b.steps[at.b])
		next = link{at.a + 1, at.b + 1}
	}
	d.addUnlinked(next, to)
}

// toolOf returns the key by which a step is aligned within a gap. A moved step gets its side's name, so that it matches
// nothing on the other side.
func toolOf(s *Step, moved bool, side string) string {
	if moved {
		return side
	}
	return string(s.Kind) + " " + s.Tool
}

func (d *differ) addUnlinked(from, to link) {
	for i := from.a; i < to.a; i++ {
		if !d.movedAway[i] {
			d.add(Removed, d.a.steps[i], nil)
		}
	}
	for j := from.b; j < to.b; j++ {
		if i, moved := d.movedFrom[j]; moved {
			d.add(Moved, d.a.steps[i], d.b.steps[j])
		} else {
			d.add(Inserted, nil, d.b.steps[j])
		}
	}
}

func (d *differ) add(edit Edit, a, b *Step) {
	line, sum := Line{Edit: edit, A: a, B: b}, &d.Summary
	switch edit {
	case Inserted:
		sum.Inserted++
	case Removed:
		sum.Removed++
	case Changed:
		sum.Changed++
		line.Paths = d.filter.Differing(a.call(), b.call())
	case Moved:
		sum.Moved++
		line.OtherResult = endedOtherwise(a, b)
	case Same:
		sum.Same++
		line.OtherResult = endedOtherwise(a, b)
	}
	if line.OtherResult {
		sum.OtherResults++
	}
	d.Lines = append(d.Lines, line)
}

func endedOtherwise(a, b *Step) bool {
	known := func(s *Step) bool { return s.Outcome != "" && s.Outcome != eventlog.OutcomeUnknown }
	return known(a) && known(b) && (a.Outcome != b.Outcome || a.Result != b.Result)
}
