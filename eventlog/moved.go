package eventlog

import "time"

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
