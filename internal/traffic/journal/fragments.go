package journal

import (
	"hash/maphash"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/credential"
	"github.com/agentlog/agentlog/internal/jsonscan"
	"github.com/agentlog/agentlog/internal/spelling"
)

// minText is the length from which a string is kept apart from its JSON. A shorter one is not worth referring to.
const minText = 20

// minSecret is the length from which a value is masked. A shorter one is a placeholder for a server that wants no key,
// such as "test", and masking that would garble ordinary words.
const minSecret = 8

// key is a hash that stands for a value within this process. It is never stored.
type key uint64

var seed = maphash.MakeSeed()

func keyOf(text string) key { return key(maphash.String(seed, text)) }

// then returns the key of a sequence that goes on with next.
func (k key) then(next key) key { return key(maphash.Comparable(seed, [2]key{k, next})) }

// value is a JSON value in the form in which it is stored: masked, and with its longer strings apart.
type value struct {
	fragments []eventlog.Fragment
	key       key
	masked    bool // masking has changed it
}

func valueOf(fragments []eventlog.Fragment) value {
	v := value{fragments: fragments}
	for _, f := range fragments {
		v.key = v.key.then(keyOf(f.JSON)).then(keyOf(f.Text))
	}
	return v
}

func (v value) appendTo(text []byte) []byte {
	for i, f := range v.fragments {
		if text = append(text, f.JSON...); i < len(v.fragments)-1 {
			text = appendQuoted(text, f.Text)
		}
	}
	return text
}

func (v value) size() (n int) {
	for _, f := range v.fragments {
		n += len(f.JSON) + len(f.Text)
	}
	return n
}

func appendQuoted(to []byte, text string) []byte {
	to, _ = jsontext.AppendQuote(to, text) // It replaces what is not UTF-8.
	return to
}

func secretsOf(values []string) *spelling.Set {
	return spelling.New(slices.DeleteFunc(slices.Clone(values), func(s string) bool { return len(s) < minSecret })...)
}

// Mask masks the body of a live request as a journal with these secrets would have stored it. A body that is not JSON is
// returned as it is.
func Mask(body jsontext.Value, secrets []string) jsontext.Value {
	scanned, err := jsonscan.Parse(body)
	if err != nil {
		return body
	}
	if v := split(scanned, settingText, secretsOf(slices.Concat(secrets, credentialsIn(scanned), shownIn(scanned)))); v.masked {
		return v.appendTo(nil)
	}
	return body
}

// split masks a value, and divides it into fragments.
func split(scanned jsonscan.Value, kind textKind, secrets *spelling.Set) value {
	s := splitter{secrets: secrets}
	s.walk(scanned, kind)
	v := valueOf(append(s.fragments, eventlog.Fragment{JSON: string(s.json)}))
	v.masked = s.masked
	return v
}

type splitter struct {
	secrets   *spelling.Set
	fragments []eventlog.Fragment
	json      []byte // since the last fragment
	masked    bool
}

// textKind is what a string holds, as far as its place tells.
type textKind int

const (
	ordinaryText textKind = iota
	opaqueState
	settingText    // It is in one of the body's own fields, and not in a message or a schema.
	credentialText // It is in such a field, whose name says that it holds a credential.
)

func (s *splitter) walk(v jsonscan.Value, kind textKind) {
	switch v.Kind() {
	case '"':
		s.text(v, kind)
	case '[':
		s.json = append(s.json, '[')
		first := true
		for element := range v.Elements() {
			s.separate(&first)
			s.walk(element, kind)
		}
		s.json = append(s.json, ']')
	case '{':
		s.object(v, kind)
	default:
		s.json = append(s.json, v.Raw()...)
	}
}

func (s *splitter) separate(first *bool) {
	if !*first {
		s.json = append(s.json, ',')
	}
	*first = false
}

func (s *splitter) object(v jsonscan.Value, kind textKind) {
	typ, role := v.Member("type").Text(), v.Member("role").Text()
	if role == "tool" || role == "function" || strings.HasSuffix(typ, "tool_result") || strings.HasSuffix(typ, "_output") {
		kind = ordinaryText
	} else if typ == "mcp" && v.Has("server_label") { // This tool's definition may be among the messages.
		kind = settingText
	}
	s.json = append(s.json, '{')
	first := true
	for raw, member := range v.Members() {
		name := string(raw)
		s.separate(&first)
		s.json = append(appendQuoted(s.json, s.mask(name, ordinaryText)), ':')
		if member.Kind() == '"' && isOpaque(typ, name) {
			s.text(member, opaqueState)
		} else {
			s.walk(member, kind.ofMember(v, name))
		}
	}
	s.json = append(s.json, '}')
}

// isOpaque reports whether a member of an object of some type holds a provider's own state.
func isOpaque(typ, name string) bool {
	return name == "encrypted_content" || name == "thought_signature" ||
		(name == "signature" || name == "data") && (strings.HasSuffix(typ, "thinking") || strings.HasPrefix(typ, "reasoning"))
}

func (s *splitter) text(v jsonscan.Value, kind textKind) {
	original := v.Text()
	text := s.mask(original, kind)
	isShort := text == "" || len(text) < minText && kind != opaqueState
	switch {
	// Half of a surrogate pair is read as the replacement character, so only the original spelling keeps it.
	case text == original && (isShort || strings.Contains(text, string(utf8.RuneError))):
		s.json = append(s.json, v.Raw()...)
	case isShort:
		s.json = appendQuoted(s.json, text)
	default:
		s.fragments = append(s.fragments, eventlog.Fragment{JSON: string(s.json), Text: text, Opaque: kind == opaqueState})
		s.json = s.json[:0]
	}
}

func (s *splitter) mask(text string, kind textKind) string {
	var masked string
	switch {
	case kind == credentialText:
		masked = eventlog.Masked
	case len(text) < minSecret:
		return text
	case kind == settingText:
		masked = s.secrets.Replace(maskURL(text), eventlog.Masked)
	default:
		masked = s.secrets.Replace(text, eventlog.Masked)
	}
	if kind != opaqueState {
		masked = credential.MaskShapes(masked, eventlog.Masked)
	}
	s.masked = s.masked || masked != text
	return masked
}
