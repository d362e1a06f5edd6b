// Package chat tells a session as a conversation: the text of the agent's replies, and what becomes of its calls.
//
// A [Teller] is pure. It folds each event into a state, and compares that state with what it has told so far, so it
// knows no rule that the fold does not. runtime.Chat and the chat routes of package control both feed one from a
// subscription.
package chat
