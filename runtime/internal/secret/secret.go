// Package secret keeps registered secrets out of events and streams.
package secret

import (
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/spelling"
)

// Masker replaces secrets with [eventlog.Masked], however they are spelled. It is safe for concurrent use.
type Masker struct {
	fixed  []string
	tenant string
	added  *addedSecrets // shared with the maskers that [Masker.For] makes
	built  atomic.Pointer[builtSet]
}

// builtSet is a masker's secrets, ready to search for. It is out of date once more have been added.
type builtSet struct {
	set  *spelling.Set
	from addedLists
}

// New returns a masker for secrets. It ignores any that is empty.
func New(secrets []string) *Masker {
	return &Masker{fixed: slices.Clone(secrets), added: newAddedSecrets()}
}

// For returns the masker of a tenant's session, which has m's secrets and more. One tenant's secrets are not masked for
// another, or a tenant could choose a secret that garbles the others' sessions.
func (m *Masker) For(tenant string, more ...string) *Masker {
	if tenant == m.tenant && len(more) == 0 {
		return m
	}
	return &Masker{fixed: slices.Concat(m.fixed, more), tenant: tenant, added: m.added}
}

// Add has secrets masked from now on, by all the maskers of this one's tenant. If it has none, that is every masker.
func (m *Masker) Add(secrets ...string) { m.added.add(m.tenant, secrets) }

// secrets is nil if there are none.
func (m *Masker) secrets() *spelling.Set {
	lists := m.added.of(m.tenant)
	if built := m.built.Load(); built != nil && built.from == lists {
		return built.set
	}
	texts := slices.Concat(m.fixed, lists.all())
	for _, s := range texts {
		if !utf8.ValidString(s) { // it is also looked for as encoders of JSON repair it: byte by byte, or run by run
			texts = append(texts, string([]rune(s)), strings.ToValidUTF8(s, string(utf8.RuneError)))
		}
	}
	built := &builtSet{spelling.New(texts...), lists}
	m.built.Store(built)
	return built.set
}

// Text masks a text.
func (m *Masker) Text(text string) string { return m.secrets().Replace(text, eventlog.Masked) }

// In reports whether a text holds a secret.
func (m *Masker) In(text string) bool { return m.secrets().In(text) }

// InEncoded reports whether an encoded event may hold a secret. The encoding has each string's own bytes, so it can be
// searched as it is.
func (m *Masker) InEncoded(data []byte) bool { return m.secrets() != nil && m.In(string(data)) }

// Mask masks every text of an event's body, in place.
func (m *Masker) Mask(body eventlog.Body) { m.mask(reflect.ValueOf(body)) }

// generatedFields hold strings that the runtime makes itself. A short secret may occur in one by chance.
var generatedFields = []string{"Call", "Answers", "Digest", "Hash"}

// mask goes by reflection, so that no field of any kind of event can be forgotten. It leaves named string types alone,
// since those are the vocabulary's own constants.
func (m *Masker) mask(v reflect.Value) {
	switch value := v.Interface().(type) {
	case string:
		v.SetString(m.Text(value))
		return
	case []byte:
		if value != nil {
			v.SetBytes([]byte(m.Text(string(value))))
		}
		return
	case map[string]string:
		masked := make(map[string]string, len(value))
		for key, text := range value {
			masked[m.Text(key)] = m.Text(text)
		}
		v.Set(reflect.ValueOf(masked))
		return
	case eventlog.Content:
		m.unsign(value)
	}
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() {
			m.mask(v.Elem())
		}
	case reflect.Slice:
		for i := range v.Len() {
			m.mask(v.Index(i))
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() && (!slices.Contains(generatedFields, field.Name) || value.Kind() != reflect.String) {
				m.mask(value)
			}
		}
	default:
	}
}

// unsign drops the signatures that masking would break: a signature of reasoning covers its own text, and may cover
// all that comes before it.
func (m *Masker) unsign(content eventlog.Content) {
	edited := false
	for i := range content {
		b := &content[i]
		holds := b.Opaque != nil && m.In(b.Opaque.Data)
		edited = edited || holds || m.In(b.Text) || b.Call != nil && m.In(b.Call.Args) || b.Reasoning != nil && m.In(b.Reasoning.Text)
		if holds || edited && b.Reasoning != nil {
			b.Opaque = nil
		}
	}
}

// Stream masks a text that comes in pieces, where a secret may be split between them.
type Stream struct {
	Masker *Masker
	pieces spelling.Stream
}

// Add returns the masked text that is now safe to pass on. It holds back an end that may be the start of a secret.
func (s *Stream) Add(piece string) string {
	return s.pieces.Add(s.Masker.secrets(), eventlog.Masked, piece)
}

// End returns what was held back.
func (s *Stream) End() string { return s.pieces.End(s.Masker.secrets(), eventlog.Masked) }
