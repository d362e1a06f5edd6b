package wire

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
)

// withoutDuplicateCalls keeps only the first copy of a call that a server sent more than once in one reply, with the same id,
// tool and arguments. Calls with no id cannot be told from ones that the model meant to make twice, so they all stay.
//
// A signature may cover all that comes before it, so reasoning that follows a dropped copy loses its signature.
func withoutDuplicateCalls(content eventlog.Content) eventlog.Content {
	kept, firsts, dropped := content[:0], map[eventlog.ToolCall]int{}, false
	for _, b := range content {
		switch {
		case b.Reasoning != nil && dropped:
			b.Opaque = nil
		case b.Call != nil && b.Call.ProviderID != "":
			call := eventlog.ToolCall{ProviderID: b.Call.ProviderID, Tool: b.Call.Tool, Args: normalArgs(b.Call.Args)}
			if first, repeated := firsts[call]; repeated {
				if kept[first].Opaque == nil { // Gemini wants its signature back, whichever copy had it
					kept[first].Opaque = b.Opaque
				}
				dropped = true
				continue
			}
			firsts[call] = len(kept)
		}
		kept = append(kept, b)
	}
	return kept
}

// normalArgs returns the same text for arguments that differ only in spaces, escapes and the order of their members.
// Numbers stay as they were written, since rounding could make two different calls one.
func normalArgs(args string) string {
	value := jsontext.Value(args)
	if value.Format(jsontext.ReorderRawObjects(true)) != nil {
		return args
	}
	return string(value)
}
