// Package chatmsg decodes the chat messages that most formats are built from.
//
// Start with [Message], which has the fields of OpenAI's and Anthropic's forms and of the harnesses that extend them.
// [Content] turns its parts into blocks, [Usage] reads its token counts, and [ToolDefs] reads a request's tools.
// [Item] reads an item of the Responses API as such a message.
package chatmsg
