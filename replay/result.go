package replay

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/tally"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay/expect"
	"github.com/agentlog/agentlog/replay/internal/judge"
)

// Verdict is what a replay concludes about one session.
type Verdict string

// The verdicts.
const (
	Unchanged Verdict = "unchanged"
	Changed   Verdict = "changed"
	// Inconclusive means that no change was found, but that one could not be ruled out.
	Inconclusive Verdict = "inconclusive"
)

// Evidence is how far a finding can be believed.
type Evidence string

// The kinds of evidence.
const (
	// EvidenceExact is for findings up to and including the first that would have changed the session's course.
	EvidenceExact Evidence = "exact"
	// EvidenceShadow is for later ones: what would have fired, had the session still gone on as recorded.
	EvidenceShadow Evidence = "shadow"
)

// Result is the replay of one session.
type Result struct {
	ID       string            `json:"id"`
	Source   string            `json:"source,omitzero"`
	Labels   map[string]string `json:"labels"`
	Outcome  projector.Outcome `json:"outcome"`
	Verdict  Verdict           `json:"verdict"`
	Findings []Finding         `json:"findings"`
	// Gaps say what could not be evaluated. A changed session may have some too.
	Gaps []string `json:"gaps,omitempty"`
	// Damage says why the recording is not whole.
	Damage string `json:"damage,omitzero"`
	// CopiedTurns counts the turns that a backtest took as context, since their findings are another session's.
	CopiedTurns int `json:"copied_turns,omitzero"`
	// Expectations are those that the session broke, or on which it could not be judged.
	Expectations []expect.Result `json:"expectations,omitempty"`
	// Unfinished is set if an expectation about finished sessions left this one out.
	Unfinished bool `json:"unfinished,omitzero"`

	evaluated      int            // gates judged, or decisions compared
	controls       []string       // the controls of the policy that was tried
	matched        map[string]int // gates at which each control ruled, with or without a change
	refusedAllowed int
	meterEntries   []meterEntry
	tree           treeInfo
	byTurn         countsByTurn
	summary        *projector.Summary
	tallied        *tally.Session   // set if the session may share replies with another
	policy         *controls.Policy // the candidate, in a backtest
	divergedAt     eventlog.Time    // when the session would first have diverged from the recording

	records          []judge.Record // by expectation
	copiedTurns      []int          // the turns that the records are not counted for
	onlyExpectations bool
}

// Finding is one difference from the recording.
type Finding struct {
	Turn    int    `json:"turn"`
	Control string `json:"control"`
	// Tool and Call are empty for a finding about a turn. Args is the beginning of the call's arguments.
	Tool string `json:"tool"`
	Call string `json:"call,omitzero"`
	Args string `json:"args,omitzero"`
	// Was and Now are verdicts, or in an exact replay, descriptions of other decisions.
	Was      string   `json:"was"`
	Now      string   `json:"now"`
	Evidence Evidence `json:"evidence"`
	Message  string   `json:"message,omitzero"`
	// Undecided marks a call that is held because a condition could not be evaluated. Message has the error.
	Undecided bool `json:"undecided,omitzero"`
	// AssumedGranted marks a new approval. The replay goes on as if it had been given.
	AssumedGranted bool `json:"assumed_granted,omitzero"`
	// After is what the recording went on to use, for a stop that would have cut it off.
	After *Remainder `json:"after,omitzero"`
}

// Remainder is the part of a recording that a stop would have cut off.
type Remainder struct {
	Turns int `json:"turns"`
	// Tokens is nil if none of the turns has usage, and a lower bound if some lack it.
	Tokens            *int64 `json:"tokens"`
	TurnsWithoutUsage int    `json:"turns_without_usage"`
}

func (r *Remainder) add(other Remainder) {
	r.Turns += other.Turns
	r.TurnsWithoutUsage += other.TurnsWithoutUsage
	zero := new(int64)
	r.Tokens = new(*cmp.Or(r.Tokens, zero) + *cmp.Or(other.Tokens, zero))
	if r.Turns > 0 && r.Turns == r.TurnsWithoutUsage {
		r.Tokens = nil
	}
}

func noRemainder() *Remainder { return &Remainder{Tokens: new(int64)} }

const argsExcerptRunes = 160

// findingAt starts a finding about the state's turn, or about one of its calls.
func findingAt(s *fold.State, callID string) Finding {
	return findingWithFullArgs(s, callID).shortened()
}

// findingWithFullArgs is [findingAt] without shortening the call's arguments. That work can wait, since most gates give
// no finding.
func findingWithFullArgs(s *fold.State, callID string) Finding {
	f := Finding{Turn: s.Turn(), Evidence: EvidenceExact}
	if call := s.Call(callID); call != nil {
		f.Tool, f.Call, f.Args = call.Tool, call.ID, call.Args
	}
	return f
}

func (f Finding) shortened() Finding {
	f.Args = fmt.Sprintf("%.*s", argsExcerptRunes, f.Args)
	return f
}

func (r *Result) gap(text string) {
	if !slices.Contains(r.Gaps, text) {
		r.Gaps = append(r.Gaps, text)
	}
}

// makeInconclusive turns a verdict of unchanged into inconclusive, for the given reason.
func (r *Result) makeInconclusive(why string) {
	if r.Verdict == Unchanged {
		r.Verdict, r.Gaps = Inconclusive, []string{why}
	}
}

const nothingEvaluated = "there was nothing to evaluate: no tool call, and no turn under a budget"

// standalone returns the result for a replay of only this session, which must not pass if it evaluated nothing.
func (r Result) standalone() Result {
	if r.evaluated == 0 {
		r.makeInconclusive(nothingEvaluated)
	}
	return r
}

// conclude gives the verdict, once the recording has been read to its end or to an error.
func (r *Result) conclude(s *fold.State, readErr error) {
	r.ID, r.Labels, r.summary = s.Session(), s.Labels(), new((*projector.State)(s).Summary())
	r.Outcome = projector.Summary{Labels: r.Labels}.Outcome()
	if err := s.CheckVersion(); err != nil {
		r.Findings, r.Gaps = nil, []string{"it has an event that " + eventlog.ErrTooNew.Error()}
	}
	if errors.Is(readErr, eventlog.ErrDamaged) {
		r.Damage = readErr.Error()
		r.gap("the recording is damaged")
	} else if readErr != nil {
		r.gap(readErr.Error())
	}
	r.judge()
}

func (r *Result) judge() {
	switch {
	case len(r.Findings) > 0:
		r.Verdict = Changed
	case len(r.Gaps) > 0:
		r.Verdict = Inconclusive
	default:
		r.Verdict = Unchanged
	}
}
