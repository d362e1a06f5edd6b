// Package simulation drives whole sessions of the real runtime through seeded faults, and holds what happens to the
// invariants of the design. It has no code but tests. docs/figures.md describes it.
package simulation
