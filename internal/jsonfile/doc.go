// Package jsonfile divides a file into its top-level JSON values as it is read, whether the file is one document, JSON
// Lines or several files joined end to end.
//
// Start with [Open], which returns a [Document]. It skips and reports broken lines, and gives errors the line numbers
// of the file. [Value] and [Keys] look into a value without decoding it, which is how formats are detected.
package jsonfile
