package cli

import (
	"errors"
	"slices"
)

// Closers is a stack of cleanup functions.
type Closers []func() error

// Add pushes a function.
func (c *Closers) Add(closer func() error) { *c = append(*c, closer) }

// Close calls the functions, the last one first, and joins their errors.
func (c *Closers) Close() (err error) {
	for _, closer := range slices.Backward(*c) {
		err = errors.Join(err, closer())
	}
	return err
}
