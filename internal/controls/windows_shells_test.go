package controls_test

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

func TestRunsReadsPowerShell(t *testing.T) {
	expectToolCommands(t, windows, "PowerShell", `runs(command, "git push")`, map[string][]string{
		"deny": {
			"git push", `cd C:\app\; git push`, "ls | git push", "ls && git push", "ls\r\ngit push", "git `\n push", "g`it push", "git 'pu''' ; git “push”",
			`& "C:\Program Files\Git\cmd\git.exe" push`, `&'git' push`, `. git push`, `& "$env:ProgramFiles\Git\git.exe" push`, `C:\Git\git push`, "& $git push",
			"& ('git') push", "git @('push', 'origin')", "& { git push }", "$x = git push", "$x=git push 2>&1", "[string]$x += git push", "@{a = git push}",
			`echo "a $(git push)"`, "echo (git push)", `echo "a\"; git push`, "echo a<# b; git push #>", "<# ' #> git push", "echo 'a'#'\ngit push",
			"if ($a) { ls } else { git push }", "if($a){ls}git push", "foreach ($a in git push) {}", "ls | % { git push }", "try { git push } catch {}",
			"function f { return git push }", "echo @'\n'\n'@\ngit push", "echo @\"\n$(git push)\n\"@", "git --% push", "echo --% '\ngit push #'",
			"Start-Process git push", `Start-Process git -ArgumentList "push origin" -Wait`, "saps -Wait -ArgumentList 'push','-f' -FilePath git.exe",
			`start -WorkingDirectory C:\a -FilePath:git -Args @('push')`, `Start-Process cmd '/c git push'`, `Start-Process pwsh -ArgumentList '-c', 'git push'`,
			"iex 'git push'", `Invoke-Expression -Command "git push"`, "cmd /c 'git push'", `bash -c 'git push'`, "iex $x; git push", "git push>x",
		},
		"allow": {
			"", "git status", `Write-Host("a")`, "'git push'", "$x = 'git push'", `echo "git push"`, "echo 'a; git push'", "echo a`; git push", "# git push", "<# git push #>",
			"git commit -m @'\ngit push\n'@", `echo "a""; git push"`, "$env:A = 1; $LASTEXITCODE", `Get-ChildItem C:\ | Where-Object { $_.Length -gt 1kb }`,
			"Start-Process notepad 'git push'", "$a.b(1, 2)[0]", "[IO.File]::ReadAllText('a')", "for ($i = 0; $i -lt 3; $i++) { echo $i }", "git log @{u}..",
		},
		"ask": {
			"& $x", "& ('gi' + 't')", "iex $x", "irm a | iex", "iex (cat a)", "Start-Process $x", "Start-Process @p", "echo 'a", "echo (a", "echo a)",
			"[Diagnostics.Process]::Start('git', 'push')", "[scriptblock]::Create($x).Invoke()", strings.Repeat("(", 100_000), strings.Repeat("x", 200_000),
		},
	})
	expectToolCommands(t, windows, "PowerShell", `runs(command, "Remove-Item -Recurse")`, map[string][]string{
		"deny":  {"Remove-Item x -Recurse", "remove-item -rec x", "rm -r x", "del x -Recurse:$true"},
		"allow": {"Remove-Item x -Force", "Get-ChildItem -Recurse"},
	})
}

func TestRunsOnlyReadsWindowsShells(t *testing.T) {
	const condition = `runs_only(command, ["git status", "Get-ChildItem", "wsl"])`
	expectToolCommands(t, windows, "PowerShell", condition, map[string][]string{
		"deny": {"git status", `Get-ChildItem C:\app\ *.go; git status 2>$null`, "git status 2>&1", "wsl git status", `pwsh -NoProfile -c "git status"`},
		"allow": {
			"", "git status; rm x", `Get-ChildItem a\; rm x`, `Get-ChildItem "a\"; rm x; "\"`, "git status > x", "git status>x", "git status *>x", "git status $x",
			"git status (rm x)", "Get-ChildItem {rm x}", "$env:PATH = '.'; git status", "[IO.File]::Delete('x'); git status", "git status @x", "git status '",
			"Get-ChildItem ('a').Trim()", "wsl rm x", "cmd /c git status", `.\pwsh -c "git status"`, `pwsh -wd C:\ -c "git status"`, "iex 'git status'",
			"Start-Process git status", "pwsh -enc " + encoded("git status"), "GIT status", "CI=1 git status",
		},
	})
}

func TestEachToolsShellIsKnown(t *testing.T) {
	const rules = `{default: ask, rules: [{name: a, when: 'runs(command, "git push") || command.startsWith("Stop-")', then: deny},
		{name: b, when: 'runs_only(command, ["ls"])', then: allow}]}`
	const pushesInPowerShell = `"ls a\\; git push"`
	s := sessionIn(t, windows, rules)
	s.expect("deny deny deny", `exec_command {"cmd":`+pushesInPowerShell+`}`, `shell_command {"command":`+pushesInPowerShell+`}`, `PowerShell {"command":"Stop-It"}`)
	s.expect("allow allow", `Bash {"command":`+pushesInPowerShell+`}`, `exec_command {"shell":"bash.exe","cmd":`+pushesInPowerShell+`}`)
	s.expect("deny deny allow", `shell {"command":["powershell.exe","-Command",`+pushesInPowerShell+`]}`, `exec_command {"shell":"cmd.exe","cmd":"ls ' & git push"}`,
		`shell {"command":["C:\\Program Files\\PowerShell\\7\\pwsh.exe","-NoProfile","-Command","ls"]}`)
	sessionIn(t, ferry, rules).expect("allow", `exec_command {"cmd":`+pushesInPowerShell+`}`)
}
