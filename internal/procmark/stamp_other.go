//go:build !linux

package procmark

// Stamp does nothing on this system, where the variables are the only mark.
func (Origin) Stamp(int) {}

func ownLogStamp() (m mark, stamped bool) { return 0, false }

func hasCallStamp(int, mark) bool { return false }
