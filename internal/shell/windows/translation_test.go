package windows_test

import (
	"strings"
	"testing"

	"github.com/agentlog/agentlog/internal/shell/windows"
)

// BenchmarkWindowsShells reads the longest commands, in the shapes that could make a reader quadratic.
func BenchmarkWindowsShells(b *testing.B) {
	for _, name := range []string{"pwsh", "cmd"} {
		for _, unit := range []string{"a ", "a;", "${", "$a", "(a)", "start ", "--% |", "%a", "@'\n", "''", "if a==b "} {
			command := strings.Repeat(unit, 120_000/len(unit))
			b.Run(name+"/"+unit, func(b *testing.B) {
				for b.Loop() {
					windows.InBash(name, command)
				}
			})
		}
	}
}
