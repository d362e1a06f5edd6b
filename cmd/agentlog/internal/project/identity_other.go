//go:build !linux && !darwin

package project

// identity is empty here, so a project is known by its path alone.
func identity(string) string { return "" }
