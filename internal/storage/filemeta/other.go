//go:build !linux && !darwin

package filemeta

import "os"

// Identity is empty on this system.
func Identity(string) string { return "" }

// Note is nil on this system.
func Note(string) []byte { return nil }

// SetNote does nothing on this system.
func SetNote(string, []byte) {}

// SetClosedState does nothing on this system.
func SetClosedState(*os.File, []byte) {}

// TakeClosedState is nil on this system.
func TakeClosedState(*os.File) []byte { return nil }
