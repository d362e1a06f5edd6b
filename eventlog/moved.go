package eventlog

import (
	"time"

	"github.com/agentlog/agentlog/internal/idgen"
)

// ErrandBegan is now [AuxCallBegan].
//
//go:fix inline
type ErrandBegan = AuxCallBegan

// ErrandFailed is now [AuxCallFailed].
//
//go:fix inline
type ErrandFailed = AuxCallFailed

// FaultPassing is now [FaultTransient].
//
//go:fix inline
const FaultPassing = FaultTransient

// For is now [DurationOf].
//
//go:fix inline
func For(d time.Duration) Duration { return DurationOf(d) }

// CallID is now [idgen.Call].
//
//go:fix inline
func CallID(session string, turn, n int) string { return idgen.Call(session, turn, n) }

// ChildID is now [idgen.Child].
//
//go:fix inline
func ChildID(parent, agent, thread string) string { return idgen.Child(parent, agent, thread) }
