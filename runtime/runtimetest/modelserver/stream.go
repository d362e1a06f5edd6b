package modelserver

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
)

// stream writes server-sent events. It ignores write errors, which mean only that the client has left.
type stream struct{ w io.Writer }

func (s stream) data(template string, values ...any) {
	_, _ = fmt.Fprintf(s.w, "data: %s\n\n", fill(template, values...))
	if client, ok := s.w.(http.Flusher); ok {
		client.Flush()
	}
}

// event sends a named event. The template holds its members after "type", each with a comma before it.
func (s stream) event(name, template string, values ...any) {
	_, _ = fmt.Fprintf(s.w, "event: %s\n", name)
	s.data(`{"type":"`+name+`"`+template+`}`, values...)
}

// fill puts a JSON value in place of each %s.
func fill(template string, values ...any) string {
	encoded := make([]any, len(values))
	for i, value := range values {
		data, err := json.Marshal(value, jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(true))
		if err != nil {
			panic(fmt.Sprintf("modelserver: the script's reply is not JSON where it must be: %v", err))
		}
		encoded[i] = data
	}
	return fmt.Sprintf(template, encoded...)
}

// pieces splits text into at most four pieces, without splitting a character.
func pieces(text string) (split []string) {
	runes := []rune(text)
	for piece := range slices.Chunk(runes, len(runes)/4+1) {
		split = append(split, string(piece))
	}
	return split
}

func digest(texts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", texts))
	return fmt.Sprintf("%x", sum[:12])
}

// createdAt is the time that every reply gives, in seconds since 1970.
const createdAt = 1767225600

// origin holds what the ids and the model name of a reply are made from.
type origin struct {
	id, model string
	turn      int
}

// replyID ends in the turn, so that a request that continues from a stored reply can be given the next one.
func (o origin) replyID(prefix string) string { return fmt.Sprintf("%s_%s_%d", prefix, o.id, o.turn) }

func (o origin) blockID(prefix string, block int) string {
	return fmt.Sprintf("%s_%d", o.replyID(prefix), block)
}

func (o origin) callID(call *eventlog.ToolCall, prefix string, block int) string {
	return cmp.Or(call.ProviderID, o.blockID(prefix, block))
}

// stopReasons are one API's words for how a reply ended.
type stopReasons struct{ said, called, length, refusal, paused string }

func (s stopReasons) of(reply runtime.Reply) string {
	switch reply.Finish {
	case eventlog.FinishComplete:
		if len(reply.Content.Calls()) > 0 {
			return s.called
		}
		return s.said
	case eventlog.FinishLength:
		return s.length
	case eventlog.FinishRefusal:
		return s.refusal
	case eventlog.FinishPaused:
		return cmp.Or(s.paused, string(reply.Finish))
	}
	return string(reply.Finish)
}

// openAIUsage is the usage of Chat or Responses, given their words for input and output.
func openAIUsage(u *eventlog.Usage, input, output string) jsontext.Value {
	if u == nil {
		return jsontext.Value("null")
	}
	return jsontext.Value(fill(`{%s:%s,%s:%s,"total_tokens":%s,%s:{"cached_tokens":%s,"cache_write_tokens":%s}}`,
		input+"_tokens", u.Input, output+"_tokens", u.Output, u.Total(), input+"_tokens_details", u.CacheRead, u.CacheWrite))
}
