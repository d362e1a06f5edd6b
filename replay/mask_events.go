package replay

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/idgen"
	"github.com/agentlog/agentlog/internal/sorting"
)

// masker folds a session and its masked copy side by side.
type masker struct {
	texts []*maskedText // the shortest first, so that a longer one is written over it
	found map[*maskedText]bool

	was, now *fold.State
	decider  exact // makes today's decisions on the copy
	records  []eventlog.Record

	// digests maps each call's digest and key to those in the copy. A text could be guessed from the old ones.
	digests map[string]string
	callIDs *strings.Replacer
	sources map[uint64]sourceText // by the event that holds each
}

// sourceText is the whole text of an event before and after masking. The context may hold only a clip of it.
type sourceText struct{ was, now string }

func newMasker(session string, texts []*maskedText) *masker {
	m := &masker{
		texts: sorting.Collect(slices.Values(texts), func(a, b *maskedText) int { return len(a.text) - len(b.text) }),
		found: map[*maskedText]bool{}, was: fold.New(session), digests: map[string]string{}, sources: map[uint64]sourceText{},
	}
	m.now = fold.New(m.cover(session))
	m.decider.state = m.now
	prefix := func(session string) string { return strings.TrimSuffix(idgen.Call(session, 0, 0), "0_0") }
	m.callIDs = strings.NewReplacer(prefix(session), prefix(m.now.Session()))
	return m
}

func (m *masker) add(original eventlog.Event) error {
	_, e, err := m.seal(original) // Sealing and decoding gives a deep copy.
	if err != nil {
		return err
	}
	m.maskValue(reflect.ValueOf(e.Body))
	m.derive(original.Body, &e)
	e.Key = m.text(e.Key)
	record, e, err := m.seal(e)
	if err == nil {
		err = m.was.Apply(original)
	}
	if err == nil {
		err = m.now.Apply(e)
	}
	if err != nil {
		return err
	}
	m.records = append(m.records, record)
	m.learn(original.Body, e)
	return nil
}

func (m *masker) seal(e eventlog.Event) (eventlog.Record, eventlog.Event, error) {
	sealed, err := eventlog.Seal(m.now.Session(), m.now.Head(), e)
	if err != nil {
		return eventlog.Record{}, e, err
	}
	e, err = sealed[0].Decode()
	return sealed[0], e, err
}

// derive recomputes the fields that depend on a text without containing it, such as digests and estimates.
func (m *masker) derive(original eventlog.Body, e *eventlog.Event) {
	switch b := e.Body.(type) {
	case *eventlog.Started:
		m.decider.usePolicy(b.Policy)
	case *eventlog.Amended:
		m.decider.usePolicy(b.Policy)
	case *eventlog.ModelAsked:
		if b.Digest != "" {
			b.Digest, b.Estimate = m.now.Digest(), m.now.Estimate()
		}
		if b.Limit.Reason.Budget() && m.decider.policy != nil { // The limit follows from the estimate.
			b.Limit = m.decider.policy.AtRequest(m.now, m.now.Tally()).Limit
		}
	case *eventlog.ApprovalGiven:
		m.digests[eventlog.ToolCall{Args: original.(*eventlog.ApprovalGiven).Args}.Digest()] = eventlog.ToolCall{Args: b.Args}.Digest()
	case *eventlog.ToolReturned:
		m.maskPage(original.(*eventlog.ToolReturned), b)
	case *eventlog.Forked:
		if len(m.found) > 0 {
			b.Hash = "" // The hash covers the parent's unmasked events.
		}
	}
	e.Body = m.decideAgain(e.Body)
}

// decideAgain prefers the runtime's own decision on the copy, since a recorded clip or note may have cut a text in two.
// If the runtime now decides something else, the recorded decision stays, and the final replay reports the difference.
func (m *masker) decideAgain(recorded eventlog.Body) eventlog.Body {
	decision, isDecision := recorded.(eventlog.Decision)
	if isDecision && len(m.found) > 0 && m.decider.comparing() {
		again := m.decider.next()
		_, waits := again.(*eventlog.Retried) // A retry's jitter depends on the chain's hash, and the recorded times must still fit.
		if sameStep(again, decision) && !waits {
			m.maskValue(reflect.ValueOf(again))
			return again
		}
	}
	m.decider.expected = nil
	return recorded
}

// sameStep reports whether two decisions are the same. The ends of a clip may move by a few bytes. They do when the
// clip quotes a key, whose new digits count as a different number of tokens.
func sameStep(a, b eventlog.Decision) bool {
	x, clips := a.(*eventlog.Clipped)
	y, too := b.(*eventlog.Clipped)
	if clips && too {
		return x.Control == y.Control && slices.EqualFunc(x.Clips, y.Clips, func(x, y eventlog.Clip) bool { return x.Source == y.Source })
	}
	return keyOf(a) == keyOf(b)
}

// learn notes the texts and digests of an event that later events may quote.
func (m *masker) learn(original eventlog.Body, e eventlog.Event) {
	if was, now := fold.TextOf(original), fold.TextOf(e.Body); was != now && len(was) == len(now) {
		m.sources[e.Seq] = sourceText{was, now}
	}
	switch e.Body.(type) {
	case *eventlog.ReplyCommitted, *eventlog.ReplyExtended, *eventlog.ApprovalGiven:
		for i, was := range m.was.Batch() {
			now := m.now.Batch()[i]
			m.digests[was.Digest()], m.digests[digest.FindString(was.Key)] = now.Digest(), digest.FindString(now.Key)
		}
	}
}

// maskPage takes a page of a clipped output from the masked whole, since a text may run from one page into the next.
func (m *masker) maskPage(original, masked *eventlog.ToolReturned) {
	call := m.was.Call(original.Call)
	if call == nil || original.Outcome != eventlog.OutcomeOK || len(masked.Content) != 1 {
		return
	}
	var (
		args struct {
			ID     string `json:"id"`
			Offset int    `json:"offset"`
		}
		clipped, source uint64
	)
	if def, _ := m.was.Tool(call.Tool); def.Builtin != eventlog.BuiltinOutput || json.Unmarshal([]byte(call.Args), &args) != nil {
		return
	}
	_, err := fmt.Sscanf(args.ID, "%d-%d", &clipped, &source)
	text, from := m.sources[source], args.Offset
	if err != nil || from < 0 || from >= len(text.was) {
		return
	}
	for from > 0 && !utf8.RuneStart(text.was[from]) {
		from--
	}
	page, n := original.Content.Text(), 0
	for n < len(page) && from+n < len(text.was) && page[n] == text.was[from+n] {
		n++
	}
	masked.Content[0].Text = text.now[from:from+n] + masked.Content[0].Text[n:]
}

var digest = regexp.MustCompile(`[0-9a-f]{32}`)

// mayHoldDigest reports whether a text has 32 hex digits in a row. It spares most texts the regexp, which is slow.
func mayHoldDigest(text string) bool {
	const digits = 32
	for end := digits; end <= len(text); {
		other := strings.LastIndexFunc(text[end-digits:end], func(r rune) bool { return (r < '0' || r > '9') && (r < 'a' || r > 'f') })
		if other < 0 {
			return true
		}
		end += other + 1
	}
	return false
}

// rename replaces the call ids and digests that the runtime derived from what is now masked.
func (m *masker) rename(text string) string {
	if m.now.Session() != m.was.Session() {
		text = m.callIDs.Replace(text)
	}
	if !mayHoldDigest(text) {
		return text
	}
	return digest.ReplaceAllStringFunc(text, func(was string) string {
		if now, derived := m.digests[was]; derived {
			return now
		}
		return was
	})
}

func (m *masker) cover(text string) string {
	masked := []byte(text)
	for _, h := range m.texts {
		if h.cover(text, masked) > 0 {
			m.found[h] = true
		}
	}
	return string(masked)
}

func (m *masker) text(text string) string { return m.cover(m.rename(text)) }

// maskValue masks every text in a value. It uses reflection, so that no field of any event can be forgotten. It skips
// named string types, which hold the log's own constants.
func (m *masker) maskValue(v reflect.Value) {
	switch value := v.Interface().(type) {
	case string:
		v.SetString(m.text(value))
		return
	case []byte:
		if value != nil {
			v.SetBytes([]byte(m.cover(string(value))))
		}
		return
	case map[string]string:
		masked := make(map[string]string, len(value))
		for key, text := range value {
			masked[m.text(key)] = m.text(text)
		}
		v.Set(reflect.ValueOf(masked))
		return
	case eventlog.Fragment:
		if value.Opaque && len(m.found) > 0 { // The text keeps its place, since later fragments count it.
			v.FieldByName("Text").SetString(eventlog.Masked)
		}
	case eventlog.Content:
		defer func() { v.Set(reflect.ValueOf(m.withoutOpaque(value))) }()
	}
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() {
			m.maskValue(v.Elem())
		}
	case reflect.Slice:
		for i := range v.Len() {
			m.maskValue(v.Index(i))
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				m.maskValue(value)
			}
		}
	default:
	}
}

// withoutOpaque drops a provider's opaque state, once a text has occurred. The state may contain the text, or a
// signature over it.
func (m *masker) withoutOpaque(content eventlog.Content) eventlog.Content {
	if len(m.found) == 0 {
		return content
	}
	content = slices.DeleteFunc(content, func(b eventlog.Block) bool { return b.Opaque != nil && b == eventlog.Block{Opaque: b.Opaque} })
	for i := range content {
		content[i].Opaque = nil
	}
	return content
}
