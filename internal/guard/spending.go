package guard

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/meter"
)

// spending is a folder that lists what every guarded session has spent, whichever log it is in. It has a file for each
// day in UTC, with a line for each reply: its identity, its time and its cost.
//
// Hooks append lines without a lock. A reply may have several, since its usage can grow and a fork repeats it, and only
// the dearest counts. So a hook that fails after it has appended can safely do the same again.
type spending string

// charge is one line.
type charge struct {
	reply string
	at    eventlog.Time
	cost  eventlog.Money
}

// keptDays is how long a day's file is kept.
const keptDays = 400

const day = 24 * time.Hour

func (dir spending) fileOf(t time.Time) string {
	return filepath.Join(string(dir), t.UTC().Format(time.DateOnly))
}

func (dir spending) add(now eventlog.Time, charges []charge) error {
	lines := map[string][]byte{}
	for _, c := range charges {
		if path := dir.fileOf(c.at.Time()); c.cost > 0 && now.Sub(c.at).Duration() < keptDays*day {
			// Each line begins with the line break, which ends whatever a full disk has left of the one before.
			lines[path] = fmt.Appendf(lines[path], "\n%s %d %d", c.reply, c.at, c.cost)
		}
	}
	for path, text := range lines {
		if err := dir.appendTo(path, text, now.Time()); err != nil {
			return fmt.Errorf("record what the session has spent: %w", err)
		}
	}
	return nil
}

func (dir spending) appendTo(path string, text []byte, now time.Time) error {
	if _, err := os.Stat(path); err != nil {
		if err := os.MkdirAll(string(dir), 0o700); err != nil {
			return err
		}
		days, _ := os.ReadDir(string(dir)) // Old files only take up room.
		for _, old := range days {
			if old := filepath.Join(string(dir), old.Name()); old < dir.fileOf(now.Add(-keptDays*day)) {
				_ = os.Remove(old)
			}
		}
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	return errors.Join(err, file.Close())
}

// between adds up what was spent from one time to the end of the day of another. latest is the last reply's cost.
func (dir spending) between(from, to eventlog.Time) (total, latest eventlog.Money, err error) {
	var last charge
	dearest := map[string]eventlog.Money{}
	for t := to.Time(); dir.fileOf(t) >= dir.fileOf(from.Time()) && to.Time().Sub(t) <= keptDays*day; t = t.Add(-day) {
		text, err := os.ReadFile(dir.fileOf(t))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return 0, 0, fmt.Errorf("read what all sessions have spent: %w", err)
		}
		for line := range bytes.SplitSeq(text, []byte("\n")) {
			if c := parseCharge(line); c.at >= from && c.cost > dearest[c.reply] {
				total, dearest[c.reply] = total+c.cost-dearest[c.reply], c.cost
				if c.at >= last.at {
					last = c
				}
			}
		}
	}
	return total, last.cost, nil
}

// parseCharge returns a charge of nothing for a line that is broken.
func parseCharge(line []byte) charge {
	reply, rest, _ := bytes.Cut(line, []byte(" "))
	at, cost, _ := bytes.Cut(rest, []byte(" "))
	number := func(text []byte) int64 {
		if n, err := strconv.ParseInt(string(text), 10, 64); err == nil {
			return n
		}
		return 0
	}
	return charge{string(reply), eventlog.Time(number(at)), eventlog.Money(number(cost))}
}

// Spent is what all guarded sessions have spent in the present period of a policy's limit on that.
type Spent struct {
	Total, Limit eventlog.Money
	// UsedUp is set if what is left would not pay for another reply like the latest.
	UsedUp bool
}

// SpentUnder reads the folder that is [Guard.Spending]. It returns nil if the policy has no limit on all sessions' cost.
func SpentUnder(p *controls.Policy, dir string, now time.Time) (*Spent, error) {
	period := meter.New(p).Period(eventlog.At(now))
	if period == 0 {
		return nil, nil
	}
	total, latest, err := spending(dir).between(period, eventlog.At(now))
	limit := p.System().Cost.Max
	return &Spent{total, limit, total >= limit || total+latest > limit}, err
}
