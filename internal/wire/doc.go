// Package wire holds what the wire formats of the model APIs have in common. It sends nothing and uses no SDK, so it
// serves a client and a proxy alike. Package modelclient is the client.
//
// Each format has a package below this one: anthropic (Messages), chat (OpenAI's Chat Completions) and responses
// (OpenAI's Responses). A format provides a Dialect, a NewRequest and a NewAssembler, which are used in this order:
//
//  1. history.Shape rewrites a session's messages into a form that the format's Dialect accepts.
//  2. NewRequest builds the body of the request from those, and [Encode] turns it into JSON.
//  3. [ReadReply] feeds the body of the response to the format's [Assembler], and returns the reply.
//
// An error that a provider reports, with an HTTP status or inside a stream, is an [APIError].
package wire
