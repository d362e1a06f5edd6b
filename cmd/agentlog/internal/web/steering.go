package web

import (
	"slices"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/view/sessionview"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/runtimeext"
	"github.com/agentlog/agentlog/internal/sorting"
	"github.com/agentlog/agentlog/projector"
)

// steering is what the visitor can do to a session.
type steering struct {
	API                                             string
	CanPause, CanResume, CanCancel, CanSend, Amends bool
	// RefusesText is set if this server does not know the agent's secrets, and so takes no message.
	RefusesText bool
	// ResumesAfterRaise is set unless another program drives the session.
	ResumesAfterRaise bool
	// Policy is the text to edit, and Recorded is the recorded policy that it was converted from.
	Policy, Recorded string
	// ForkUpTo is the last turn that a fork can go on from, if one can.
	ForkUpTo *int
	// Removable are the keys of the labels that can be removed.
	Removable []string
}

// steeringOf returns what can be done to a session. It offers no Resume that would only stop the session again.
func (v *pageRequest) steeringOf(s *fold.State, limit *sessionview.Limit) steering {
	own, reason, paused := !s.Mode().Observed(), s.StopReason(), s.Pausing() != nil || s.Paused() != nil
	stopsAgain := limit != nil && limit.Certain || reason.Budget() && s.Started().Parent != "" || v.nav().Killed != nil
	st := steering{
		API: "/api" + sessionPath(s.Session()), CanPause: own && reason == "" && !paused,
		CanResume: own && (paused || reason.Resumable()) && !stopsAgain, CanCancel: own && reason == "",
		CanSend: own && !reason.Final() && s.Started().Parent == "" && s.Mode().UsesModel(), Amends: own || s.Guarded(),
		Policy: policyText(s.Policy()), Recorded: s.Policy(), ResumesAfterRaise: own,
		RefusesText: runtimeext.RefusesText(v.Context(), v.site.Operator, s),
	}
	v.textRefused[s.Session()] = st.RefusesText
	st.Removable = slices.DeleteFunc(sorting.Keys(s.Labels()), func(key string) bool {
		return key == projector.LabelOutcome || key == projector.LabelTenant
	})
	if v.site.Agent != "" {
		st.ForkUpTo = new(s.Turn() - 1)
	}
	return st
}
