package simulation

import (
	"slices"
	"time"
)

// upset is something that a step may do in place of letting the work go on.
type upset struct {
	name string
	do   func(*sim, dice)
}

var upsets = []upset{
	{"crash", onANode(func(p *process, _ dice) { p.crash() })},
	{"crash in a tool", (*sim).crashInATool},
	{"shut down", onANode(func(p *process, d dice) { p.shutDown(pick(d, 0, 0, 5*time.Second)) })},
	{"restart", func(s *sim, d dice) { s.startNode(d) }},
	{"freeze", onANode((*process).freeze)},
	{"outage", (*sim).cutOff},
	{"late news", onANode(func(p *process, d dice) { p.suffer(deaf, 5+d.IntN(30)) })},
	{"delay", func(s *sim, d dice) {
		s.passTime(pick(d, time.Second, 4*time.Second, toolTimeout+time.Second, 45*time.Second))
	}},
	{"clock", (*sim).jumpClock},
	{"late write", (*sim).landLateWrite},
	{"message", (*sim).speak},
	{"answer", func(s *sim, d dice) { s.answer(d) }},
	{"pause", (*sim).pause},
	{"cancel", (*sim).cancel},
	{"kill switch", (*sim).kill},
	{"amend", (*sim).amend},
	{"tier", (*sim).changeTier},
	{"strike", (*sim).strike},
	{"fork", (*sim).fork},
	{"second driver", onANode((*process).drive)},
}

func onANode(do func(*process, dice)) func(*sim, dice) {
	return func(s *sim, d dice) {
		if p := pick(d, s.nodes...); p.serves() && !p.closing {
			do(p, d)
		}
	}
}

func (s *sim) crashInATool(dice) {
	if i := slices.IndexFunc(s.nodes, func(p *process) bool { return p.serves() && p.inTools > 0 }); i >= 0 {
		s.nodes[i].crash()
	}
}

// freeze also has the other runtime, if there is one, try to take over.
func (p *process) freeze(d dice) {
	p.suffer(frozen, 5+d.IntN(30))
	for _, other := range p.nodes {
		if other != p && other.serves() {
			other.drive(d)
		}
	}
}

func (s *sim) cutOff(d dice) {
	pick(d, append(slices.Clip(s.nodes), s.desk)...).suffer(pick(d, cannotWrite, cutOff), 2+d.IntN(10))
}

func (s *sim) jumpClock(d dice) {
	s.moveClock(pick(d, time.Second, toolTimeout, time.Hour) * pick[time.Duration](d, 1, -1))
}

func (s *sim) moveClock(by time.Duration) {
	s.reach(map[bool]situation{true: clockForward, false: clockBack}[by > 0], "time", "the clock jumps by "+by.String())
	s.skew.Add(int64(by))
}
