// Package runtimeext is the part of package runtime's API that only this module uses: the workers of a cluster, the
// toolsets, the command and package replaytest.
//
// Package runtime imports this one, so the functions that take or return its types are variables with the type any in
// those places. The package whose type it is sets such a variable when it is initialized, and nothing else may.
package runtimeext
