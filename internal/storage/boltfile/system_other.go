//go:build !linux && !darwin

package boltfile

import "os"

// unlock keeps the lock. Windows, for one, would not let a writer resize a file that a reader has mapped.
func unlock(*os.File) error { return nil }

// copyOwner does nothing here: the file keeps its creator, and the rights that its folder grants.
func copyOwner(*os.File, os.FileInfo) error { return nil }

// hasLinks cannot tell here, so a file that has left its path is taken to be removed.
func hasLinks(os.FileInfo) bool { return false }
