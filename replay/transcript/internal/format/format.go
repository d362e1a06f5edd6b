// Package format defines how a transcript format is recognised and read. Each package below it implements one format.
//
// To add a format:
//
//   - Write a package here that exports Shapes, a list of [Shape]. Package taubench is a short example.
//   - Add a row for it to the table in replay/transcript/formats.go.
//   - Give it a name in internal/clients, and a profile if anything is known of its tools.
//   - Add a case to replay/transcript/formats_test.go, and describe it in docs/reference/transcripts.md.
//   - Raise convo.ReaderVersion if files that could already be read are now read differently.
//
// A Shape matches only JSON.
package format

import (
	"fmt"
	"iter"

	"github.com/agentlog/agentlog/internal/jsonfile"
	"github.com/agentlog/agentlog/replay/transcript/internal/convo"
)

// Shape is one way in which a format is laid out in a file: how it is recognised and how it is read. Exactly one of the
// three readers is set.
type Shape struct {
	Name string
	// Matches reports whether one of a file's top-level values, which has the keys k, is in this format.
	Matches  func(v jsonfile.Value, k jsonfile.Keys) bool
	Evidence Evidence
	// ReadLines is for a format whose sessions run over many values. It is given all the values of the file.
	ReadLines func(*jsonfile.Document, []jsonfile.Value) ([]*convo.Conversation, error)
	// ReadStream is like ReadLines, for a reader that is done with each value before it takes the next. The file then
	// need not fit in memory.
	ReadStream func(*jsonfile.Document, iter.Seq[jsonfile.Value]) ([]*convo.Conversation, error)
	// ReadValue is for a format in which each value holds whole sessions.
	ReadValue func(*jsonfile.Document, jsonfile.Value) ([]*convo.Conversation, error)

	// NeedsRoles is set if other kinds of file have the same keys. A value that cannot be read and that mentions no
	// role is then some other file, and not a broken transcript.
	NeedsRoles bool
	// Unlisted keeps the name out of the error that lists the formats.
	Unlisted bool
}

// Evidence is how much a match proves. If several shapes match a value, the one with the strongest evidence is chosen.
// A tie is an error, so the order of the table never decides.
type Evidence int

const (
	ByEnvelope  Evidence = iota // It has the keys of a client's log line, which may stand beside those of a message.
	ByCommonKey                 // It has a key that many formats use, such as messages.
	ByOwnKeys                   // It has keys that only this format uses.
	ByMessage                   // It is itself a message, whatever else it has.
	BySignature                 // It names its format.
)

// HasKeys returns a test for an object that has all the keys.
func HasKeys(names ...string) func(jsonfile.Value, jsonfile.Keys) bool {
	return func(_ jsonfile.Value, k jsonfile.Keys) bool { return k.Has(names...) }
}

// Refuse returns the reader for a kind of file that is often found beside transcripts, but is not one.
func Refuse(kind string) func(*jsonfile.Document, jsonfile.Value) ([]*convo.Conversation, error) {
	return func(*jsonfile.Document, jsonfile.Value) ([]*convo.Conversation, error) {
		return nil, fmt.Errorf("%w: it is %s", jsonfile.ErrNotTranscript, kind)
	}
}
