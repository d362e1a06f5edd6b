package wire

import (
	"errors"
	"net"
)

// unreachable reports whether no connection could be made, as when it is refused or the host has no address.
func unreachable(err error) bool {
	failed, ok := errors.AsType[*net.OpError](err)
	return ok && (failed.Op == "dial" || failed.Op == "proxyconnect")
}
