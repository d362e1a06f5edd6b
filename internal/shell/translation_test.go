package shell_test

import (
	"testing"

	"github.com/agentlog/agentlog/internal/shell/windows"
)

// FuzzWindowsShells checks that no text can hide the lines before it, or get them allowed.
func FuzzWindowsShells(f *testing.F) {
	for _, command := range []string{
		`& "C:\a b\git.exe" push 2>$null; $x = @{a = (ls *.go)}`, "if ($a) { echo \"$(ls) `\"\" } <# a #>", "echo @'\na\n'@ --% %A%",
		`if not a==b (start "" /b git) else for /f %i in ('ls') do ^echo %i >nul`, "saps -FilePath:git -Args 'a', 'b' | iex", "wsl -- ls '&&' ~/a",
	} {
		f.Add(command)
	}
	f.Fuzz(func(t *testing.T, command string) {
		for _, name := range []string{"pwsh", "cmd"} {
			if pushes, harmless, err := judge(windows.InBash(name, "git push\nrm x\n"+command)); err == nil && (!pushes || harmless) {
				t.Errorf("in %s, runs is %v, and runs_only %v", name, pushes, harmless)
			}
		}
	})
}
