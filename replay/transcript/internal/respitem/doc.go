// Package respitem adds the items of OpenAI's Responses API, in which Codex also keeps its history, to a conversation.
//
// Package chatmsg decodes the items, and [Reader] makes turns of them.
package respitem
