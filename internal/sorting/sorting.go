// Package sorting sorts slices, and the keys of maps.
//
// Use it in place of the sorts of package slices, except where a profile shows the sort. The compiler builds those again
// for each element type in each package, which came to a twentieth of the work of compiling our code.
package sorting

import (
	"iter"
	"slices"
	"sort"
)

// Strings sorts texts in place.
//
//go:noinline
func Strings(texts []string) { slices.Sort(texts) }

// Distinct returns the texts of the lists in order, each once, in a new slice.
//
//go:noinline
func Distinct(lists ...[]string) []string {
	all := slices.Concat(lists...)
	slices.Sort(all)
	return slices.Compact(all)
}

// Keys returns a map's keys in order, or nil if it has none.
func Keys[V any](m map[string]V) (keys []string) {
	for key := range m {
		keys = append(keys, key)
	}
	Strings(keys)
	return keys
}

// Func is [slices.SortFunc].
func Func[E any](list []E, compare func(a, b E) int) {
	sort.Slice(list, func(i, j int) bool { return compare(list[i], list[j]) < 0 })
}

// Stable is [slices.SortStableFunc].
func Stable[E any](list []E, compare func(a, b E) int) {
	sort.SliceStable(list, func(i, j int) bool { return compare(list[i], list[j]) < 0 })
}

// Collect is [slices.SortedStableFunc].
func Collect[E any](values iter.Seq[E], compare func(a, b E) int) (list []E) {
	for value := range values {
		list = append(list, value)
	}
	Stable(list, compare)
	return list
}
