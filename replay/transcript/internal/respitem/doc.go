// Package respitem decodes the items of OpenAI's Responses API, in which Codex also keeps its history.
//
// [Item] decodes one, and [Reader] adds items to a conversation.
package respitem
