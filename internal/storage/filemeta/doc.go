// Package filemeta reads and writes what a file system keeps about a file apart from its content.
// Where a system keeps no such thing, the functions return nothing and do nothing.
package filemeta
