package meter

import "slices"

// slots is a number of things that sessions hold for a while, with a line of those who wait for one.
// The line is as long as there are sessions at work.
type slots struct {
	limit, used int // a limit of zero is none
	held        map[string]int
	line        []waiter
}

type waiter struct {
	session string
	wake    chan<- struct{}
}

// take has the session hold n in all, if that leaves enough for those ahead of it, and otherwise puts it in line.
func (s *slots) take(need *Need, n int) bool {
	if s.limit == 0 {
		return true
	}
	place := slices.IndexFunc(s.line, func(w waiter) bool { return w.session == need.Session })
	if place < 0 {
		place, s.line = len(s.line), append(s.line, waiter{need.Session, need.Wake})
	}
	if more := n - s.held[need.Session]; more > 0 && s.used+place+more > s.limit {
		s.hold(need.Session, min(s.held[need.Session], n-1))
		return false
	}
	s.line = slices.Delete(s.line, place, place+1)
	s.hold(need.Session, n)
	s.wakeFirst()
	return true
}

func (s *slots) hold(session string, n int) {
	more := n - s.held[session]
	if s.limit == 0 || more == 0 {
		return
	}
	if s.held == nil {
		s.held = map[string]int{}
	}
	s.used, s.held[session] = s.used+more, n
	if n == 0 {
		delete(s.held, session)
	}
	s.wakeFirst()
}

func (s *slots) leaveLine(session string) {
	waiting := len(s.line)
	s.line = slices.DeleteFunc(s.line, func(w waiter) bool { return w.session == session })
	if len(s.line) < waiting {
		s.wakeFirst()
	}
}

func (s *slots) wakeFirst() {
	for _, w := range s.line[:min(max(s.limit-s.used, 0), len(s.line))] {
		wake(w.wake)
	}
}

func wake(waiting chan<- struct{}) {
	select {
	case waiting <- struct{}{}:
	default:
	}
}
