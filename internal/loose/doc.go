// Package loose has JSON types that tolerate what transcripts really hold, where one writer puts a number in a field
// and another a string.
//
// Use [Scalar] for a simple field, [Maybe] for one that may have the wrong type, and [Tokens] for a count. A type with
// an UnmarshalScanned method also decodes quickly through package jsonscan.
package loose
