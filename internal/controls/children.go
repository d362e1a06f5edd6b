package controls

import (
	"cmp"
	"fmt"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls/phrase"
	"github.com/agentlog/agentlog/internal/controls/subject"
	"github.com/agentlog/agentlog/internal/fold"
)

// No policy may allow more than these. They are part of the rules: changing one changes what the runtime decides.
const maxDepth, maxDescendants = 8, 10_000

// ControlChildren lets a child start when no rule matches the call, since each call of the child's is judged anyway.
// It also refuses one that would make the tree larger than any policy may.
const ControlChildren = "children"

const (
	controlDepth       = "children.depth"
	controlDescendants = "children.sessions"
)

// children bounds the tree below a session.
type children struct {
	Depth    *int64 `json:"depth"`
	Sessions *int64 `json:"sessions"`
}

func (c *children) Check() error {
	return cmp.Or(inRange("depth", valueOr(c.Depth, 0), 0, maxDepth), inRange("sessions", valueOr(c.Sessions, 0), 0, maxDescendants))
}

func (c *children) controls() (names []string) {
	if c.Depth != nil {
		names = append(names, controlDepth)
	}
	if c.Sessions != nil {
		names = append(names, controlDescendants)
	}
	return names
}

// judge denies a call that would start too many children, or a child too far below the subject.
func (c *children) judge(of subject.Subject, call *fold.Call) (j Judgement) {
	s := of.State
	if !s.StartsChild(call) {
		return j
	}
	depth, starting := 1+of.Generation(), (1+s.ChildrenToStart())*of.Share()
	refuse := func(limit *int64, control, why string) {
		if limit == nil {
			control = ControlChildren
		}
		j.Ruling = ruling(call, control, eventlog.VerdictDeny, "The call was not run: "+why+". Do the work yourself.")
	}
	if most := valueOr(c.Depth, maxDepth); int64(depth) > most {
		refuse(c.Depth, controlDepth, fmt.Sprintf("child agents may be nested %d deep", most))
	} else if most := valueOr(c.Sessions, maxDescendants); int64(of.Charged().Children+starting) > most {
		refuse(c.Sessions, controlDescendants, fmt.Sprintf("this task may start %s in all", phrase.Count(most, "child agents")))
	}
	return j
}
