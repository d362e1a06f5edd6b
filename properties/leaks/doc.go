// Package leaks tests that no goroutine, file or child process outlives Close. It has no code but tests.
//
// They count what the whole process holds, so they have it to themselves and run one at a time. They need Linux's /proc.
package leaks
