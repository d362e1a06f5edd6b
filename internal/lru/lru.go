// Package lru is a bounded cache, which drops the entry that was used least recently.
//
// It is a typed front for hashicorp/golang-lru. The compiler builds a generic type again for each pair of type
// arguments, in each package that can reach it. For that library this would be a tenth of the work of compiling our
// code, so here it is built once.
package lru

import hashicorp "github.com/hashicorp/golang-lru/v2"

// Cache is safe for concurrent use.
type Cache[K comparable, V any] struct{ entries untyped }

// untyped is an interface so that the library's type stays out of the packages that import this one.
type untyped interface {
	Get(key any) (value any, found bool)
	Peek(key any) (value any, found bool)
	Add(key, value any) (evicted bool)
	PeekOrAdd(key, value any) (previous any, found, evicted bool)
	Remove(key any) (found bool)
	RemoveOldest() (key, value any, found bool)
	Keys() []any
	Len() int
}

// New returns a cache of at most size entries. It panics if size is below 1.
func New[K comparable, V any](size int) *Cache[K, V] { return &Cache[K, V]{newUntyped(size)} }

//go:noinline
func newUntyped(size int) untyped {
	entries, err := hashicorp.New[any, any](size)
	if err != nil {
		panic(err)
	}
	return entries
}

// Get returns the value of a key, and counts that as a use.
func (c *Cache[K, V]) Get(key K) (V, bool) { return typed[V](c.entries.Get(key)) }

// Peek is like Get, but does not count as a use.
func (c *Cache[K, V]) Peek(key K) (V, bool) { return typed[V](c.entries.Peek(key)) }

// Contains reports whether a key has a value, and does not count as a use.
func (c *Cache[K, V]) Contains(key K) bool {
	_, found := c.entries.Peek(key)
	return found
}

// Add sets the value of a key.
func (c *Cache[K, V]) Add(key K, value V) { c.entries.Add(key, value) }

// PeekOrAdd returns the value that a key has. If it has none, it sets value.
func (c *Cache[K, V]) PeekOrAdd(key K, value V) (previous V, found bool) {
	stored, found, _ := c.entries.PeekOrAdd(key, value)
	return typed[V](stored, found)
}

// Remove drops a key.
func (c *Cache[K, V]) Remove(key K) { c.entries.Remove(key) }

// RemoveOldest drops the entry that was used least recently, and returns its value.
func (c *Cache[K, V]) RemoveOldest() (V, bool) {
	_, stored, found := c.entries.RemoveOldest()
	return typed[V](stored, found)
}

// Keys yields the keys that the cache has when the iteration begins, the oldest first.
func (c *Cache[K, V]) Keys(yield func(K) bool) {
	for _, key := range c.entries.Keys() {
		if !yield(key.(K)) {
			return
		}
	}
}

// Len returns the number of entries.
func (c *Cache[K, V]) Len() int { return c.entries.Len() }

func typed[V any](stored any, found bool) (V, bool) {
	value, _ := stored.(V) // nil becomes the zero value
	return value, found
}
