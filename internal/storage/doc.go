// Package storage is the layer below the event vocabulary. It knows sessions, heads and opaque records, and never
// decodes an event. Package eventlog imports it and gives its types and errors their public names.
//
// This package holds what every backend shares: the hash chain ([Head], [Record]), the errors, the rules for ids, and
// [Watchers], which fans appends out to subscribers. Each package below it imports only those listed before it:
//
//	pack      the msgpack codec
//	runs      packs the records of one append into compressed runs and shared blobs
//	filemeta  a file's identity and extended attributes
//	boltfile  opens and checks bbolt files that may be damaged
//	tape      an append-only sequence of checksummed frames in a bbolt bucket
//	lease     which process drives each session of a file, by kernel locks
//	socket    requests and replies over a Unix socket beside a file
//	logrpc    the log's operations over that socket: protocol, server and client
//	filelog   the log in one file, behind eventlog.Open
//	attach    access to that file from other processes, behind eventlog.Attach and eventlog.Share
//
// To follow an append to the disk, start at filelog/append.go. docs/storage.md describes the bytes.
package storage
