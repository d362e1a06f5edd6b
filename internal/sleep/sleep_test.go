package sleep_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/agentlog/agentlog/internal/sleep"
)

func TestASleepLastsItsTimeUnlessTheContextEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cause, start := errors.New("it is too late"), time.Now()
		ctx, cancel := context.WithTimeoutCause(t.Context(), 90*time.Minute, cause)
		defer cancel()
		if err := sleep.For(ctx, time.Hour); err != nil || time.Since(start) != time.Hour {
			t.Errorf("the first sleep returned %v after %v", err, time.Since(start))
		}
		if err := sleep.For(ctx, time.Hour); !errors.Is(err, cause) || time.Since(start) != 90*time.Minute {
			t.Errorf("the second sleep returned %v after %v", err, time.Since(start))
		}
	})
}
