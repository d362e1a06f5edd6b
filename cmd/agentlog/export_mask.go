package main

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/replay/source"
)

// masker takes texts out of the sessions that are exported.
type masker struct {
	texts []string
	found []bool
	// kept has the sessions that try has masked, as far as they fit in maxKeptBytes, so that they are not masked twice.
	kept      map[sessionIn][]replay.Masked
	keptBytes int
}

type sessionIn struct{ source, id string }

const maxKeptBytes = 128 << 20

// try masks every session before any is printed. A text that none has is taken for a slip, which would let the real one through.
func (m *masker) try(ctx context.Context, set *source.Set) error {
	if len(m.texts) == 0 {
		return nil
	}
	type tried struct {
		sessionIn
		masked replay.Masked
		err    error
	}
	m.kept = map[sessionIn][]replay.Masked{}
	_, err := source.Map(ctx, set, func(r *source.Recording) tried {
		masked, err := replay.Mask(r.ID, r.Events(ctx), m.texts...)
		return tried{sessionIn{r.Source, r.ID}, masked, err}
	}, func(t tried) error {
		for i, found := range t.masked.Found {
			m.found[i] = m.found[i] || found
		}
		for _, record := range t.masked.Records {
			m.keptBytes += len(record.Data)
		}
		if m.keptBytes <= maxKeptBytes {
			m.kept[t.sessionIn] = append(m.kept[t.sessionIn], t.masked)
		}
		return t.err
	})
	if i := slices.Index(m.found, false); err == nil && i >= 0 {
		err = fmt.Errorf("no chosen session has the text of --mask number %d, which is matched by case; nothing was exported", i+1)
	}
	return err
}

func (m *masker) mask(ctx context.Context, r *source.Recording) (id string, records iter.Seq2[eventlog.Record, error], err error) {
	if len(m.texts) == 0 {
		return r.ID, r.Records(ctx), nil
	}
	var masked replay.Masked
	if key := (sessionIn{r.Source, r.ID}); len(m.kept[key]) > 0 { // a source may have several with one id
		masked, m.kept[key] = m.kept[key][0], m.kept[key][1:]
	} else {
		masked, err = replay.Mask(r.ID, r.Events(ctx), m.texts...)
	}
	return masked.Session, func(yield func(eventlog.Record, error) bool) {
		for i := 0; i < len(masked.Records) && yield(masked.Records[i], nil); i++ {
		}
	}, err
}
