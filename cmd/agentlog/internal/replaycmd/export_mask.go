package replaycmd

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/replay/source"
)

// masker replaces the texts of --mask in the sessions that are exported.
type masker struct {
	texts []string
	found []bool
	// kept caches what maskAll has masked, up to maxKeptBytes, so that those sessions are not masked twice.
	kept      map[sessionKey][]replay.Masked
	keptBytes int
}

type sessionKey struct{ source, id string }

const maxKeptBytes = 128 << 20

// maskAll masks every session before any is printed. It fails if one of the texts is in no session: that is probably a
// typo, which would let the real text through.
func (m *masker) maskAll(ctx context.Context, set *source.Set) error {
	if len(m.texts) == 0 {
		return nil
	}
	type result struct {
		sessionKey
		masked replay.Masked
		err    error
	}
	m.kept = map[sessionKey][]replay.Masked{}
	_, err := source.Map(ctx, set, func(r *source.Recording) result {
		masked, err := replay.Mask(r.ID, r.Events(ctx), m.texts...)
		return result{sessionKey{r.Source, r.ID}, masked, err}
	}, func(t result) error {
		for i, found := range t.masked.Found {
			m.found[i] = m.found[i] || found
		}
		for _, record := range t.masked.Records {
			m.keptBytes += len(record.Data)
		}
		if m.keptBytes <= maxKeptBytes {
			m.kept[t.sessionKey] = append(m.kept[t.sessionKey], t.masked)
		}
		return t.err
	})
	if i := slices.Index(m.found, false); err == nil && i >= 0 {
		err = fmt.Errorf("no chosen session has the text of --mask number %d, which is matched by case; nothing was exported", i+1)
	}
	return err
}

// mask returns a session's masked id and records.
func (m *masker) mask(ctx context.Context, r *source.Recording) (id string, records iter.Seq2[eventlog.Record, error], err error) {
	if len(m.texts) == 0 {
		return r.ID, r.Records(ctx), nil
	}
	var masked replay.Masked
	if key := (sessionKey{r.Source, r.ID}); len(m.kept[key]) > 0 { // A source may hold several sessions with one id.
		masked, m.kept[key] = m.kept[key][0], m.kept[key][1:]
	} else {
		masked, err = replay.Mask(r.ID, r.Events(ctx), m.texts...)
	}
	return masked.Session, func(yield func(eventlog.Record, error) bool) {
		for i := 0; i < len(masked.Records) && yield(masked.Records[i], nil); i++ {
		}
	}, err
}
