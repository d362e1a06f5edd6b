package attach

import (
	"context"
	"errors"
	"time"

	"github.com/agentlog/agentlog/internal/storage"
	"github.com/agentlog/agentlog/internal/storage/filelog"
)

// The holder of a file notices when it is taken away, and saves it. The processes that go through that holder learn of
// it by asking. And since the file can also be swapped between two holders, each of them checks every new route.

// Lost is [filelog.File.Lost].
func (s *Shared) Lost() <-chan struct{} { return s.lost }

func (s *Shared) whyLost() error {
	select {
	case <-s.lost:
		return s.lostErr
	default:
		return nil
	}
}

// lose records the first reason why the log cannot be used any more, and returns it.
func (s *Shared) lose(why error) error {
	s.loseOnce.Do(func() {
		s.lostErr = why
		close(s.lost)
	})
	return s.lostErr
}

func (s *Shared) loseTo(what string) error {
	return s.lose(filelog.FileError(s.Name, storage.Damaged("the file was %s while it was open, so nothing more is recorded or started", what)))
}

// monitor runs until the log is closed or lost.
func (s *Shared) monitor() {
	ticker := time.NewTicker(checkInterval)
	defer ticker.Stop()
	for s.whyLost() == nil {
		select {
		case <-s.lifetime.Done():
			return
		case <-ticker.C:
		}
		s.leases.Repair()
		// Any other failure is reported by the next operation.
		_ = s.use(s.lifetime, forWriting, func(r route) error {
			err := r.CheckPlace(s.lifetime)
			if errors.Is(err, storage.ErrDamaged) {
				return s.lose(err)
			}
			return err
		})
	}
}

// checkSame fails unless a new route leads to the log that the earlier ones led to, with all that this process stored.
func (s *Shared) checkSame(ctx context.Context, r route) error {
	identity, err := s.IdentityWith(ctx, r.CacheGet)
	switch {
	case err != nil:
		return err
	case s.identity == nil:
		s.identity = &identity
	case *s.identity != identity:
		return s.loseTo("replaced")
	}
	latest := s.latest.Load()
	if latest == nil {
		return nil
	}
	found, err := passedThrough(ctx, r, *latest)
	switch {
	case found || errors.Is(err, storage.ErrPruned) || errors.Is(err, storage.ErrDamaged): // reading that session says so
		return nil
	case err == nil:
		return s.loseTo("overwritten")
	}
	return err
}
