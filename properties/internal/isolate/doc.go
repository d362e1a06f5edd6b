// Package isolate runs the tests of a package in a network namespace that has only loopback, with none of the user's
// variables. The third-party programs that those tests start can then reach nothing but the tests' own servers. It
// needs Linux.
package isolate
