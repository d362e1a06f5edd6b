//go:build !linux && !darwin

package filemeta

// Identity is empty on this system.
func Identity(string) string { return "" }

// Note is nil on this system.
func Note(string) []byte { return nil }

// SetNote does nothing on this system.
func SetNote(string, []byte) {}
