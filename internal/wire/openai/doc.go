// Package openai holds what the formats in packages chat and responses have in common: the parameters of a request,
// tool definitions and results, usage, finish reasons, and the state that is kept in a block's Opaque.
package openai
