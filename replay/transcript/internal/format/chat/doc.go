// Package chat reads chat messages in the forms of OpenAI, Anthropic and Eino, and writes OpenAI's.
//
// The messages may be a bare list, part of a request or the rows of a database table. read.go reads lists and requests,
// and rows.go groups and sorts rows.
package chat
