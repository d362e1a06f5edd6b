package meter

import "slices"

// slots is a semaphore with a first-come queue. The queue has at most one entry for each session at work.
type slots struct {
	limit, used int // a limit of zero is none
	held        map[string]int
	queue       []waiter
}

type waiter struct {
	session string
	wake    chan<- struct{}
}

// take lets a session hold n slots in all, if that leaves one for each session ahead of it. Otherwise it queues the
// session and reports false.
func (s *slots) take(need *Need, n int) bool {
	if s.limit == 0 {
		return true
	}
	place := slices.IndexFunc(s.queue, func(w waiter) bool { return w.session == need.Session })
	if place < 0 {
		place, s.queue = len(s.queue), append(s.queue, waiter{need.Session, need.Wake})
	}
	if more := n - s.held[need.Session]; more > 0 && s.used+place+more > s.limit {
		s.hold(need.Session, min(s.held[need.Session], n-1))
		return false
	}
	s.queue = slices.Delete(s.queue, place, place+1)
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

func (s *slots) leaveQueue(session string) {
	waiting := len(s.queue)
	s.queue = slices.DeleteFunc(s.queue, func(w waiter) bool { return w.session == session })
	if len(s.queue) < waiting {
		s.wakeFirst()
	}
}

func (s *slots) wakeFirst() {
	for _, w := range s.queue[:min(max(s.limit-s.used, 0), len(s.queue))] {
		wake(w.wake)
	}
}

func wake(waiting chan<- struct{}) {
	select {
	case waiting <- struct{}{}:
	default:
	}
}
