package lease

// These are F_OFD_SETLK and F_OFD_GETLK, for which package unix has no names on macOS.
const setLock, getLock = 90, 92
