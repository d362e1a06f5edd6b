package replaycmd

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/replay/source"
)

// limitFlag is a flag that says how many sessions may change: a number, or a percentage.
type limitFlag struct {
	given  bool
	amount float64
	share  bool
}

func (l *limitFlag) Set(text string) (err error) {
	digits, share := strings.CutSuffix(strings.TrimSpace(text), "%")
	amount, err := strconv.ParseFloat(digits, 64)
	if err != nil || !(amount >= 0) || share && amount > 100 || !share && amount != math.Trunc(amount) {
		return errors.New("want a whole number or a percentage, such as 3 or 5%")
	}
	*l = limitFlag{true, amount, share}
	return nil
}

func (l *limitFlag) String() string {
	if !l.given {
		return ""
	}
	return strconv.FormatFloat(l.amount, 'f', -1, 64) + map[bool]string{true: "%"}[l.share]
}

func (*limitFlag) Type() string { return "N" }

// exceededBy reports whether part, out of whole, is over the limit. A flag that is not given has the limit zero.
func (l *limitFlag) exceededBy(part, whole int) bool {
	if l.share {
		return 100*float64(part) > l.amount*float64(whole)
	}
	return float64(part) > l.amount
}

// shareFlag is a flag for a percentage or a fraction.
type shareFlag struct {
	given bool
	value float64
}

func (s *shareFlag) Set(text string) error {
	digits, percent := strings.CutSuffix(strings.TrimSpace(text), "%")
	value, err := strconv.ParseFloat(digits, 64)
	if percent {
		value /= 100
	}
	if err != nil || !(value >= 0 && value <= 1) {
		return errors.New("want a share, such as 5% or 0.05")
	}
	*s = shareFlag{true, value}
	return nil
}

func (s *shareFlag) String() string {
	if !s.given {
		return ""
	}
	return strconv.FormatFloat(s.value, 'f', -1, 64)
}

func (*shareFlag) Type() string { return "SHARE" }

// checkFlags say when a replay that finds changes fails. Giving a threshold implies --check.
type checkFlags struct {
	checked                      bool
	maxChanged, maxChangedPassed limitFlag
	maxDrift                     shareFlag
}

func (f *checkFlags) wanted() bool {
	return f.checked || f.maxChanged.given || f.maxChangedPassed.given || f.maxDrift.given
}

// tighten makes a check fail on a skipped file that may be a transcript, since the check has not covered it.
func (f *checkFlags) tighten(notes source.Notes) source.Notes {
	if f.wanted() {
		return notes.Strict()
	}
	return notes
}

// failsOn reports whether the changes exceed a threshold. If only --max-changed-passed is given, the other sessions may
// change freely.
func (f *checkFlags) failsOn(s *replay.Summary) bool {
	if f.maxChangedPassed.given && f.maxChangedPassed.exceededBy(s.ChangedPassed, s.Passed) {
		return true
	}
	return (f.maxChanged.given || !f.maxChangedPassed.given) && f.maxChanged.exceededBy(s.Changed, s.Sessions)
}

// verdictOn returns the check's verdict. --max-changed-passed is inconclusive if no session had passed.
func (f *checkFlags) verdictOn(r *replay.Report) replay.Verdict {
	switch {
	case f.failsOn(&r.Summary):
		return replay.Changed
	case !r.Conclusive() || f.maxChangedPassed.given && r.Summary.Passed == 0:
		return replay.Inconclusive
	}
	return replay.Unchanged
}
