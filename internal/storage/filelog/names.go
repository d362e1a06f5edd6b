package filelog

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/agentlog/agentlog/internal/storage"
	"github.com/agentlog/agentlog/internal/storage/boltfile"
	"github.com/agentlog/agentlog/internal/storage/runs"
)

// confirmAbsent is called for an id that is not in the names bucket. It returns an error if the session was pruned, or
// if damage may be hiding it.
func (s *store) confirmAbsent(session string) error {
	if err := s.checkMiss(session); err != nil || strings.HasPrefix(session, storage.SystemPrefix) {
		return err
	}
	tombstone, err := s.find(storage.TombstoneID(session))
	if tombstone.ordinal > 0 {
		return fmt.Errorf("session %s %w", session, storage.ErrPruned)
	}
	return err
}

// checkMiss returns an error if the names bucket may have lost an id to damage.
//
// Names have no checksum, and a session that is mistaken for a new one would do its work again. But a search can miss
// its key only by ending next to a wrong key, so it is enough to check the two neighbours against the heads. That stays
// true over time, because no new id is ever inserted next to a wrong one.
func (s *store) checkMiss(session string) error {
	before, after := s.names.Around([]byte(session))
	beforeOK := before.Key == nil || string(before.Key) < session && s.isOtherSession(before, session)
	if beforeOK && (after.Key == nil || string(after.Key) > session && s.isOtherSession(after, session)) {
		return nil
	}
	return storage.Damaged("the index of ids is unreadable where %s would be", session)
}

// isOtherSession reports whether a name belongs to another session, rather than being a damaged form of this session's
// id.
func (s *store) isOtherSession(name boltfile.Pair, session string) bool {
	stored := s.heads.Get(name.Value)
	if e, ok := parseEntry(name.Value, stored); ok || stored == nil {
		return e.Session == string(name.Key)
	}
	// The neighbour's head is damaged. That alone should not keep new sessions out, but its name may be damaged too.
	return bytes.HasPrefix(stored, runs.AppendSized(nil, name.Key)) || !resembles(name.Key, session)
}

// resembles reports whether a name has the length of the session's id, and differs in only a few bytes.
func resembles(name []byte, session string) bool {
	const fewBytes = 4
	differences := 0
	for i := range min(len(name), len(session)) {
		if name[i] != session[i] {
			differences++
		}
	}
	return len(name) == len(session) && differences <= fewBytes
}

// checkIndex runs when a file is opened. It finds the damage that would hide sessions from every later search.
func (s *store) checkIndex() error {
	if err := s.checkCount(); err != nil {
		return err
	}
	return s.checkSpan()
}

// checkCount finds a count of sessions that is too low, which would hide the newest and give their numbers to others.
func (s *store) checkCount() error {
	if s.heads.Get(numberBytes(s.heads.Sequence()+1)) != nil {
		return errSessionCount
	}
	return nil
}

// checkSpan detects that the root of the names bucket points to one of its own subtrees. That subtree would pass every
// other check, and the sessions outside it would be mistaken for new ones. About half of them would be missing, so a
// small sample finds it.
func (s *store) checkSpan() error {
	const samples = 24
	count, n := s.heads.Sequence(), min(s.heads.Sequence(), samples)
	for i := range n {
		ordinal, hidden := numberBytes(1+(count-1)*i/max(n-1, 1)), false
		_ = boltfile.Guard(func() error { // a bad page should affect only the sessions that need it
			e, ok := parseEntry(ordinal, s.heads.Get(ordinal))
			hidden = ok && s.names.Get([]byte(e.Session)) == nil && s.checkMiss(e.Session) == nil
			return nil
		})
		if hidden {
			return storage.Damaged("the index of ids has lost a part")
		}
	}
	return nil
}

var errSessionCount = storage.Damaged("the count of sessions is unreadable")
