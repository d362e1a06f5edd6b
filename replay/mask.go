package replay

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
)

// ErrUnmaskable means that a session cannot both lose a text and replay as it did. The error names the place, and
// a text only by its number.
var ErrUnmaskable = errors.New("it cannot be masked")

// Masked is a session with some texts taken out.
type Masked struct {
	// Session is its id, which is another if that held one of the texts.
	Session string
	Records []eventlog.Record
	// Found says for each text whether the session had it. One that it had not may be mistyped.
	Found []bool
}

// Mask replaces texts throughout a session, also where JSON, a URL or base64 has encoded them, and seals it anew.
//
// A text's stand-in has its length and its punctuation: Ann.Lee7 becomes Xxx.Xxx9. Whatever derives from it, such as a
// digest or a clip, is made again. Signatures and encrypted reasoning, which may hold it unseen, are dropped from its first
// mention on. The result is checked to hold none of the texts and to replay as the original does, or else it is an [ErrUnmaskable].
func Mask(session string, events iter.Seq2[eventlog.Event, error], texts ...string) (Masked, error) {
	masked, err := mask(session, events, texts)
	if err != nil {
		return Masked{}, fmt.Errorf("session %s: %w", session, err)
	}
	return masked, nil
}

func unmaskable(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrUnmaskable, fmt.Sprintf(format, args...))
}

func mask(session string, events iter.Seq2[eventlog.Event, error], texts []string) (Masked, error) {
	if len(texts) == 0 {
		return Masked{}, eventlog.Invalid(errors.New("there is no text to mask"))
	}
	original, err := sealAll(session, events)
	if err != nil {
		return Masked{}, err
	}
	before := Exact(session, eventsOf(original))
	if before.Verdict != Unchanged && (before.Verdict == Changed || !isImported(original)) {
		return Masked{}, unmaskable("it does not replay as it is: %s", whyNotPassed(before))
	}
	all, err := chooseStandIns(session, original, texts)
	if err != nil {
		return Masked{}, err
	}
	m := newMasker(session, all)
	for e, err := range eventsOf(original) {
		if err == nil {
			err = m.add(e)
		}
		if err != nil {
			return Masked{}, unmaskable("%v", err)
		}
	}
	masked := Masked{Session: m.now.Session(), Records: m.records}
	for _, h := range all {
		masked.Found = append(masked.Found, m.found[h])
	}
	if after := Exact(masked.Session, eventsOf(masked.Records)); after.Verdict != before.Verdict {
		return Masked{}, unmaskable("with the stand-in it would go another way: %s", whyNotPassed(after))
	}
	return masked, masked.holdsNone(all)
}

// sealAll encodes the events as records, so that each later pass can decode copies of its own.
func sealAll(session string, events iter.Seq2[eventlog.Event, error]) ([]eventlog.Record, error) {
	var all []eventlog.Event
	for e, err := range events {
		if err != nil {
			return nil, err
		}
		if _, unknown := e.Body.(*eventlog.Unknown); unknown {
			return nil, unmaskable("event %d (%s) %v", e.Seq, e.Body.Kind(), eventlog.ErrTooNew)
		}
		all = append(all, e)
	}
	return eventlog.Seal(session, eventlog.Head{}, all...)
}

func eventsOf(records []eventlog.Record) iter.Seq2[eventlog.Event, error] {
	return eventlog.Events(func(yield func(eventlog.Record, error) bool) {
		for _, r := range records {
			if !yield(r, nil) {
				return
			}
		}
	})
}

func isImported(records []eventlog.Record) bool {
	for e, err := range eventsOf(records) {
		start, ok := e.Body.(*eventlog.Started)
		return err == nil && ok && fold.ModeOf(start).Observed()
	}
	return false
}

// whyNotPassed says why a replay did not pass.
func whyNotPassed(r Result) string {
	if len(r.Findings) == 0 {
		return cmp.Or(r.Damage, strings.Join(r.Gaps, "; "))
	}
	f := r.Findings[0]
	place := strings.TrimSuffix(fmt.Sprintf("turn %d, %s", f.Turn, f.Tool), ", ")
	return fmt.Sprintf("%s, %s: %s becomes %s. %s", place, f.Control, f.Was, f.Now, f.Message)
}

// chooseStandIns gives each text its stand-in. Texts that differ stay different: no stand-in equals another, or occurs
// in the session already.
func chooseStandIns(session string, records []eventlog.Record, texts []string) (all []*maskedText, err error) {
	taken := []string{session}
	free := func(standIn string) bool {
		return !slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(standIn, text) }) &&
			!slices.ContainsFunc(taken, func(text string) bool { return strings.Contains(text, standIn) }) &&
			!slices.ContainsFunc(records, func(r eventlog.Record) bool { return bytes.Contains(r.Data, []byte(standIn)) })
	}
	for i, text := range texts {
		if first := slices.Index(texts, text); first < i {
			all = append(all, all[first])
			continue
		}
		h, err := newMaskedText(text)
		if err == nil {
			text, err = h.choose(free)
		}
		if err != nil {
			return nil, unmaskable("text %d: %v", i+1, err)
		}
		all, taken = append(all, h), append(taken, text)
	}
	return all, nil
}

// holdsNone checks that no text is left in the bytes that would be stored or exported.
func (m *Masked) holdsNone(all []*maskedText) error {
	for _, r := range m.Records {
		line, err := eventlog.Line{Session: m.Session, Record: r}.MarshalJSON()
		if err != nil {
			return err
		}
		for i, h := range all {
			if h.spellings.In(string(line)) || h.spellings.In(string(r.Data)) {
				return unmaskable("text %d is also part of a name, a number or a hash that event %d needs; give more of it", i+1, r.Seq)
			}
		}
	}
	return nil
}
