// Package digest hashes requests, calls and results by their meaning, however their structs or their JSON are laid out.
//
// [AddSetup] and [AddMessage] make the digest of a request. Logs record that digest, so what they hash must never change.
// [Call] and [Result] make fingerprints, which are only ever compared with each other.
package digest

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/cespare/xxhash/v2"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/canonical"
	"github.com/agentlog/agentlog/internal/jsonobject"
)

// AddSetup extends a request's digest with a system prompt and tool definitions.
func AddSetup(before eventlog.Hash, prompt string, tools []eventlog.ToolDef) eventlog.Hash {
	return hashOf(sha256.Sum256, before[:], func(e *encoder) {
		e.write("prompt", prompt)
		for _, t := range tools {
			e.write("tool", t.Name, t.Description, t.Schema)
		}
	})
}

// AddMessage extends a request's digest with a message.
func AddMessage(before eventlog.Hash, message *eventlog.Message) eventlog.Hash {
	return hashOf(sha256.Sum256, before[:], func(e *encoder) {
		e.write(string(message.Role))
		e.content(message.Content)
	})
}

// Call returns a fingerprint that is the same for calls to one tool whose arguments are equal as JSON values.
func Call(tool, args string) uint64 {
	members, isObject := jsonobject.Members(args)
	if !isObject {
		return fingerprint(func(e *encoder) { e.write(tool, canonical.JSON(args)) })
	}
	// Most members are strings that are canonical already, so this is much faster than rewriting the whole object.
	slices.SortFunc(members, func(a, b jsonobject.Member) int { return strings.Compare(a.Name, b.Name) })
	return fingerprint(func(e *encoder) {
		e.write(tool)
		for _, m := range members {
			e.write(m.Name, canonical.JSON(m.Value))
		}
	})
}

// Result returns a fingerprint that is the same for equal results.
func Result(outcome eventlog.Outcome, content eventlog.Content) uint64 {
	return fingerprint(func(e *encoder) {
		e.write(string(outcome))
		e.content(content)
	})
}

// fingerprint uses a fast hash that need not withstand forgery: a collision can only make a drift control see a repeat.
func fingerprint(describe func(*encoder)) uint64 { return hashOf(xxhash.Sum64, nil, describe) }

var encoders = sync.Pool{New: func() any { return new(encoder) }}

func hashOf[Sum any](hash func([]byte) Sum, prefix []byte, describe func(*encoder)) Sum {
	e := encoders.Get().(*encoder)
	defer encoders.Put(e)
	e.bytes = append(e.bytes[:0], prefix...)
	describe(e)
	return hash(e.bytes)
}

// encoder collects the bytes to hash. It names each field that it covers, so that a change to a struct changes no digest.
type encoder struct{ bytes []byte }

func (e *encoder) write(fields ...string) {
	for _, field := range fields {
		e.bytes = append(binary.AppendUvarint(e.bytes, uint64(len(field))), field...)
	}
}

func (e *encoder) content(content eventlog.Content) {
	for _, b := range content {
		switch {
		case b.Reasoning != nil:
			e.write("reasoning", b.Reasoning.Text, strconv.FormatBool(b.Reasoning.Redacted))
		case b.Call != nil:
			e.write("call", b.Call.ID, b.Call.Tool, b.Call.Args)
		case b.Result != nil:
			e.write("result", b.Result.Call, string(b.Result.Outcome))
			e.content(b.Result.Content)
		case b.Media != nil:
			e.write("media", b.Media.Type, b.Media.Name, b.Media.URL, string(b.Media.Data))
		default:
			e.write("text", b.Text)
		}
		if b.Opaque != nil {
			e.write("opaque", b.Opaque.Provider, b.Opaque.Data)
		}
	}
	e.write("end")
}
