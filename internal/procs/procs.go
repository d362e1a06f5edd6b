// Package procs looks at the processes of this machine.
package procs
