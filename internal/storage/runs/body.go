package runs

// MayBeBody reports whether bytes begin as those from [Compress] do.
func MayBeBody(start []byte) bool {
	return len(start) > 0 && (start[0] == codecNone || start[0] == codecS2)
}
