package transcript

import (
	"fmt"
	"iter"
	"slices"
	"strings"
)

// format is one shape of file: its name, how it is recognised and how it is read. It has one of the three readers.
type format struct {
	name string
	// matches reports whether one of a file's top-level values, which has the keys k, is in this format.
	matches  func(v value, k keys) bool
	evidence evidence
	// readLines is for a format whose sessions run over many values. It is given all the values of the file.
	readLines func(*document, []value) ([]*conversation, error)
	// readStream is readLines for a reader that keeps no value past its turn, so the file need not fit in memory.
	readStream func(*document, iter.Seq[value]) ([]*conversation, error)
	// readValue is for a format in which each value holds whole sessions.
	readValue func(*document, value) ([]*conversation, error)

	// needsRoles is set if other kinds of file have the same keys. A value that cannot be read and that mentions no
	// role is then some other file, and not a broken transcript.
	needsRoles bool
	// unlisted keeps the name out of the error that lists the formats.
	unlisted bool
}

// evidence is how much a match proves. If several formats match a value, the strongest is chosen, and a tie is an
// error, so the order of the table means nothing.
type evidence int

const (
	byEnvelope  evidence = iota // It has the keys of a client's log line, which may stand beside those of a message.
	byCommonKey                 // It has a key that many formats use, such as messages.
	byOwnKeys                   // It has keys that only this format uses.
	byMessage                   // It is itself a message, whatever else it has.
	bySignature                 // It names its format.
)

const chatMessages = "chat messages (OpenAI, Anthropic, Eino, database rows)"

var formats = []format{
	{name: chatMessages, matches: isMessage, evidence: byMessage, readLines: (*document).bareMessages},
	{name: chatMessages, matches: isMessageList, evidence: byOwnKeys, readValue: (*document).messageList},
	{name: chatMessages, matches: hasKeys("messages"), evidence: byCommonKey, readValue: (*document).request, needsRoles: true},
	{name: "OpenAI Responses", matches: isResponses, evidence: byCommonKey, readValue: (*document).responses},
	{name: "OpenAI Responses", matches: isNamedCall, evidence: byEnvelope, readLines: (*document).bareItems},
	{name: "Claude Code", matches: isClaudeLine, evidence: byEnvelope, readStream: (*document).claudeCode},
	{name: "Codex", matches: isCodexLine, evidence: byEnvelope, readStream: (*document).codex},
	{name: "Gemini CLI", matches: isGeminiCLI, evidence: byOwnKeys, readLines: (*document).geminiCLI},
	{name: "Gemini CLI", matches: isGeminiCheckpoint, evidence: byOwnKeys, readValue: (*document).geminiCheckpoint},
	{name: "Gemini CLI's log of prompts", matches: isGeminiPromptLog, evidence: byOwnKeys, readValue: refuse("a log of prompts with no replies"), unlisted: true},
	{name: "Gemini contents", matches: isGeminiContent, evidence: byMessage, readLines: (*document).geminiContents},
	{name: "Gemini contents", matches: isGeminiList, evidence: byOwnKeys, readValue: (*document).geminiList},
	{name: "Gemini contents", matches: isGeminiRequest, evidence: byCommonKey, readValue: (*document).geminiRequest},
	{name: "request and response pairs", matches: isPair, evidence: byEnvelope, readValue: (*document).pair},
	{name: "an API's list of items", matches: isAPIList, evidence: byEnvelope, readLines: (*document).apiLists},
	{name: "ATIF", matches: isATIF, evidence: bySignature, readValue: (*document).atif},
	{name: "OTLP traces", matches: isOTLP, evidence: bySignature, readStream: (*document).traces},
	{name: "tau-bench", matches: hasKeys("traj"), evidence: byOwnKeys, readValue: (*document).tauRun, needsRoles: true},
	{name: "tau2-bench", matches: hasKeys("simulations"), evidence: byOwnKeys, readValue: (*document).tau2Results, needsRoles: true},
	{name: "tau2-bench", matches: isTau2Simulation, evidence: byOwnKeys, readValue: (*document).tau2Simulation, needsRoles: true},
	{name: "SWE-agent", matches: isSWEAgent, evidence: byOwnKeys, readValue: (*document).sweAgent, needsRoles: true},
	{name: "mini-swe-agent", matches: hasKeys("messages", "trajectory_format"), evidence: byOwnKeys, readValue: (*document).miniSWEAgent, needsRoles: true},
	{name: "a SWE-bench report", matches: hasKeys("resolved_ids"), evidence: byEnvelope, readValue: refuse("a SWE-bench report"), unlisted: true},
}

func hasKeys(names ...string) func(value, keys) bool {
	return func(_ value, k keys) bool { return k.has(names...) }
}

func (k keys) isMessage() bool {
	return k["role"] && (k["content"] || k["tool_calls"] || k["content_blocks"])
}

func isMessage(_ value, k keys) bool { return k.isMessage() }

func isMessageList(v value, _ keys) bool { return keysOf(v.first()).isMessage() }

// isItem is for the items of the Responses API that are not messages.
func isItem(v value) bool {
	kind := textOf(v.member("type").raw)
	return kind == "reasoning" || kind == "compaction" || kind == "item_reference" || strings.HasPrefix(kind, "mcp_") ||
		strings.HasSuffix(kind, "_call") || strings.HasSuffix(kind, "_call_output")
}

func isNamedCall(v value, k keys) bool {
	return k.has("type", "call_id", "name") && !isClaudeLine(v, k)
}

// isResponses looks further than the keys, since input and output are what any data set calls its columns.
func isResponses(v value, k keys) bool {
	holdsItems := func(name string) bool {
		list := v.member(name)
		return list.raw.Kind() == '[' && slices.ContainsFunc(list.elements(), func(v value) bool { return keysOf(v).isMessage() || isItem(v) })
	}
	return !k["messages"] && (k["responses_create_params"] || k["input"] && holdsItems("input") || k["output"] && holdsItems("output") ||
		k.has("input", "response") && keysOf(v.member("response"))["output"] || k.has("input", "previous_response_id"))
}

func isClaudeLine(v value, k keys) bool {
	return k["type"] && !isCodexLine(v, k) &&
		(k["sessionId"] && !k["messages"] || k.has("uuid", "message") || k["leafUuid"] || k.has("messageId", "snapshot"))
}

func isCodexLine(v value, k keys) bool {
	if !k["payload"] {
		return k.has("id", "timestamp", "instructions") || len(k) == 1 && k["record_type"]
	}
	kind := textOf(v.member("type").raw)
	return kind == "session_meta" || kind == "response_item" || kind == "turn_context" || kind == "event_msg"
}

func isATIF(v value, k keys) bool { return atifVersion(v, k) != "" }

func isTau2Simulation(_ value, k keys) bool {
	return k.has("messages", "termination_reason") && !k["traj"] && !k["trajectory_format"]
}

func isSWEAgent(_ value, k keys) bool { return k["history"] && (k["trajectory"] || k["info"]) }

// refuse is the reader for a kind of file that is often found beside transcripts, and is none.
func refuse(kind string) func(*document, value) ([]*conversation, error) {
	return func(*document, value) ([]*conversation, error) {
		return nil, fmt.Errorf("%w: it is %s", ErrNotTranscript, kind)
	}
}
