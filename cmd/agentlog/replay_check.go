package main

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/replay/source"
)

// allowance is a flag for how much of something --check lets pass: a number, or with a percent sign a share.
type allowance struct {
	given  bool
	amount float64
	share  bool
}

func (a *allowance) Set(text string) (err error) {
	digits, share := strings.CutSuffix(strings.TrimSpace(text), "%")
	amount, err := strconv.ParseFloat(digits, 64)
	if err != nil || !(amount >= 0) || share && amount > 100 || !share && amount != math.Trunc(amount) {
		return errors.New("want a whole number or a percentage, such as 3 or 5%")
	}
	*a = allowance{true, amount, share}
	return nil
}

func (a *allowance) String() string {
	if !a.given {
		return ""
	}
	return strconv.FormatFloat(a.amount, 'f', -1, 64) + map[bool]string{true: "%"}[a.share]
}

func (*allowance) Type() string { return "N" }

// exceededBy is true of any at all, if the flag is not given.
func (a *allowance) exceededBy(part, whole int) bool {
	if a.share {
		return 100*float64(part) > a.amount*float64(whole)
	}
	return float64(part) > a.amount
}

// share is a flag for a percentage, or a fraction.
type share struct {
	given bool
	value float64
}

func (s *share) Set(text string) error {
	digits, percent := strings.CutSuffix(strings.TrimSpace(text), "%")
	value, err := strconv.ParseFloat(digits, 64)
	if percent {
		value /= 100
	}
	if err != nil || !(value >= 0 && value <= 1) {
		return errors.New("want a share, such as 5% or 0.05")
	}
	*s = share{true, value}
	return nil
}

func (s *share) String() string {
	if !s.given {
		return ""
	}
	return strconv.FormatFloat(s.value, 'f', -1, 64)
}

func (*share) Type() string { return "SHARE" }

// checkFlags say when a replay that finds changes fails. Giving a threshold is asking for the check.
type checkFlags struct {
	checked                      bool
	maxChanged, maxChangedPassed allowance
	maxDrift                     share
}

func (f *checkFlags) wanted() bool {
	return f.checked || f.maxChanged.given || f.maxChangedPassed.given || f.maxDrift.given
}

// weigh keeps a check from passing over a file that may be a transcript.
func (f *checkFlags) weigh(notes source.Notes) source.Notes {
	if f.wanted() {
		return notes.Strict()
	}
	return notes
}

// failsOn counts only the sessions that had passed, if only those have a threshold.
func (f *checkFlags) failsOn(s *replay.Summary) bool {
	if f.maxChangedPassed.given && f.maxChangedPassed.exceededBy(s.ChangedPassed, s.Passed) {
		return true
	}
	return (f.maxChanged.given || !f.maxChangedPassed.given) && f.maxChanged.exceededBy(s.Changed, s.Sessions)
}

// verdictOn is that of the check. One on the sessions that passed has nothing to go by if none did.
func (f *checkFlags) verdictOn(r *replay.Report) replay.Verdict {
	switch {
	case f.failsOn(&r.Summary):
		return replay.Changed
	case !r.Conclusive() || f.maxChangedPassed.given && r.Summary.Passed == 0:
		return replay.Inconclusive
	}
	return replay.Unchanged
}
