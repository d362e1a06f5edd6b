// Package atif reads and writes the Agent Trajectory Interchange Format, version 1.x.
//
// trajectory.go has the JSON types, steps.go converts the steps, and export.go writes a trajectory.
package atif
