package private

import "github.com/agentlog/agentlog/internal/atomicfile"

// Replace is now [atomicfile.Write].
//
//go:fix inline
func Replace(path string, data []byte) error { return atomicfile.Write(path, data) }

// Temp is now [atomicfile.File].
//
//go:fix inline
type Temp = atomicfile.File

// CreateTemp is now [atomicfile.Create].
//
//go:fix inline
func CreateTemp(path string) (*atomicfile.File, error) { return atomicfile.Create(path) }
