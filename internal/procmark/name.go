package procmark

import (
	"github.com/agentlog/agentlog/internal/realpath"
	"github.com/agentlog/agentlog/internal/storage/lease"
)

// NameOf returns what [Origin.Log] calls an open log, or "" for one that no other process can reach.
func NameOf(log any) string {
	if leases := lease.Of(log); leases != nil {
		return realpath.Of(leases.LogPath())
	}
	switch named := log.(type) {
	case interface{ Path() string }:
		return realpath.Of(named.Path())
	case interface{ ID() string }:
		return named.ID()
	}
	return ""
}
