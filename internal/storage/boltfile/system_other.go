//go:build !linux && !darwin

package boltfile

import "os"

// unlock keeps the lock. Windows, for one, would not let a writer resize a file that a reader has mapped.
func unlock(*os.File) error { return nil }

// ownLike leaves a file to its maker, and to what its folder grants.
func ownLike(*os.File, os.FileInfo) error { return nil }

// hasLinks cannot tell here, so a file that has left its path is taken to be removed.
func hasLinks(os.FileInfo) bool { return false }
