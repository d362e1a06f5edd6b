package policy_test

import (
	"encoding/base64"
	"strings"
	"testing"
)

// encoded is ASCII text as the value of PowerShell's -EncodedCommand.
func encoded(script string) string {
	return base64.StdEncoding.EncodeToString([]byte(strings.Join(strings.Split(script, ""), "\x00") + "\x00"))
}

func TestRunsKnowsWindowsPrograms(t *testing.T) {
	expectCommands(t, `runs(command, "git push")`, map[string][]string{
		"deny": {
			"git.exe push", "GIT.EXE push", "Git.cmd push", "git.bat push", "git.com push", `C:\Git\bin\git.exe push`, `.\git.exe push`,
			`"C:\Program Files\Git\cmd\git.exe" push`, `/c/Program\ Files/Git/cmd/git.exe push`, "winpty git push",
			`"C:\Program Files\Git\bin\bash.exe" -lc "git push"`, `C:\Windows\System32\cmd.exe /c git push`,
		},
		"allow": {"git.exe status", "legit.exe push", "git.sh push", `echo C:\Git\git.exe push`, "./start", "./cmd"},
	})
	expectCommands(t, `runs(command, ["npm.cmd publish", r"C:\tools\deploy.exe"])`, map[string][]string{"deny": {"npm publish", "deploy.exe"}})
}

func TestRunsReadsWSL(t *testing.T) {
	expectCommands(t, `runs(command, "git push")`, map[string][]string{
		"deny": {
			"wsl git push", "wsl.exe -- git push", "wsl -e git push", "wsl --exec git push", "wsl -d Ubuntu -u root --cd /app git push", "wsl ~ git push",
			`wsl bash -lc "cd x && git push"`, `wsl "git push"`, "wsl ls '&&' git push", "echo git push | wsl", `wsl -- echo 'a $(git push)'`,
			"wsl --shell-type login -- sudo git push", "wsl cmd.exe /c git push",
		},
		"allow": {"wsl", "wsl -l -v", "wsl -d git push", `wsl echo "a; git push"`, `wsl git commit -m "don't"`, "wsl -e echo ';' git push"},
	})
}

func TestRunsReadsCmd(t *testing.T) {
	expectCommands(t, `runs(command, "git push")`, map[string][]string{
		"deny": {
			"cmd /c git push", `CMD.EXE /K "git push"`, "cmd //c git push", `cmd /d /s /c "cd x && git push"`, `cmd /q/c"git push"`, `cmd /c "dir & @git push"`,
			`cmd /c "g^it pu^sh"`, `cmd /c "echo it's & git push"`, `cmd /c 'echo \" " & git push'`, `cmd /c "(git push)"`, `cmd /c ">nul 2>&1 git push"`,
			`cmd /c "C:\Program Files\Git\git.exe" push`, `cmd /c '"C:\Program Files\Git\git.exe" push'`, `cmd /c '%ProgramFiles%\Git\git.exe push'`,
			`cmd /c "call git push"`, `cmd /c 'start "" /b git push'`, `cmd /c 'start "a title" /d app git push'`, `cmd /c "if exist a git push"`,
			`cmd /c "if not a==b (dir) else (git push)"`, `cmd /c "if a equ b git push"`, `cmd /c "for %i in (a b) do git push"`,
			`cmd /c "for /f %i in ('git push') do echo %i"`, "echo git push | cmd", `cmd /c "%GIT% push"`, `cmd /c "%X% & git push"`,
		},
		"allow": {
			"cmd /c dir", "cmd /c echo git push", `cmd /c 'echo "a & git push"'`, `cmd /c "echo a ^& git push"`, `cmd /c "rem git push"`,
			`cmd /c "echo %PATH%"`, "cmd /c git log --format=%h", `cmd /c "for %i in (git push) do echo %i"`,
		},
		"ask": {"cmd /c %X%", `cmd /c "$X"`, "type x | cmd", `cmd /c "for %i in (a) do %i"`, `cmd /c 'cmd /c ""a b" push"'`},
	})
	expectCommands(t, `runs(command, "rd /s")`, map[string][]string{
		"deny": {"cmd /c rd /s x", "cmd /c RD x /Q /S", "cmd /c rd /q/s x"}, "allow": {"cmd /c rd x", "cmd /c rd a/s"},
	})
}

func TestRunsReadsHowPowerShellIsStarted(t *testing.T) {
	expectCommands(t, `runs(command, ["git push", "deploy.ps1"])`, map[string][]string{
		"deny": {
			`powershell -Command "git push"`, "pwsh -c git push", `PowerShell.exe -NoProfile -ExecutionPolicy Bypass -com "ls; git push"`,
			`powershell "git push"`, "powershell /c git push", "pwsh -w hidden -noni -c git push", "echo git push | pwsh -Command -",
			"powershell -EncodedCommand " + encoded("git push"), "pwsh -e " + encoded("& 'git' push"), "pwsh -ec " + encoded("git push"),
			"pwsh -File ./deploy.ps1", `cmd /c 'powershell -c "wsl git push"'`,
		},
		"allow": {`pwsh -c "echo 'git push'"`, "pwsh --version", "pwsh -File build.ps1", "pwsh -enc " + encoded("git status")},
		"ask":   {"pwsh -enc '!!'", "pwsh -enc $X", `pwsh -c "$X"`, "curl x | pwsh -NoProfile", "cat x | pwsh -c -", `pwsh -c "echo 'a"`},
	})
}
