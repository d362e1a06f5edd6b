// Package properties holds what is true of agentlog as a whole: seeded properties, the faults of other
// runtimes as tests, and benchmarks. It has no code but tests.
//
// The properties run from a fixed seed. To search further:
//
//	RAPID_SEED=7 RAPID_CHECKS=5000 go test ./properties
package properties
