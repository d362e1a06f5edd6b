package main_test

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/syntax"
)

// docFlags has the flags of each command, as its help lists them. Under "" are those of all.
type docFlags map[string][]string

func (u *user) flagsByCommand() docFlags {
	flags := docFlags{}
	listed := regexp.MustCompile(`(?m)^ +(?:-\w, )?(--[\w-]+)`)
	help := u.run(0, "--help").stdout
	flags[""] = captures(listed, help)
	commands := regexp.MustCompile(`(?m)^  ([a-z]+)  +[A-Z]`)
	for _, command := range captures(commands, help) {
		own := u.run(0, command, "--help").stdout
		_, subcommands, _ := strings.Cut(own, "Available Commands:")
		for _, subcommand := range captures(commands, subcommands) { // Their flags count as the command's.
			own += u.run(0, command, subcommand, "--help").stdout
		}
		flags[command] = captures(listed, own)
		flags[""] = append(flags[""], flags[command]...)
	}
	return flags
}

// lacks reports a command or flag that does not exist. words are those after "agentlog". If they begin with a flag, any
// command may have it.
func (f docFlags) lacks(words []string) error {
	command := words[0]
	if strings.HasPrefix(command, "-") {
		command = ""
	}
	if f[command] == nil {
		return fmt.Errorf("there is no command %s", command)
	}
	for _, word := range words {
		if word == "--" { // The rest are operands, such as another program and its flags.
			break
		}
		if flag, _, _ := strings.Cut(word, "="); strings.HasPrefix(flag, "--") && !slices.Contains(f[command], flag) {
			return fmt.Errorf("agentlog %s has no %s", command, flag)
		}
	}
	return nil
}

// commandsOf gives the words of each command, with nothing expanded and no quotes.
func commandsOf(script string) (commands [][]string, err error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return nil, err
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		call, ok := node.(*syntax.CallExpr)
		if ok && len(call.Args) > 0 {
			var words []string
			for _, word := range call.Args {
				words = append(words, strings.Trim(script[word.Pos().Offset():word.End().Offset()], `'"`))
			}
			commands = append(commands, words)
		}
		return !ok
	})
	return commands, nil
}

// goFlags are the go command's own.
var goFlags = strings.Fields("bench benchtime c count cpu cpuprofile fuzz fuzzcachedir fuzzminimizetime fuzztime gcflags o parallel replace run timeout v")

// goLacks looks in the package that a go command names for the tests that it selects and the flags that it passes.
func goLacks(dir string, words []string) error {
	if i := slices.IndexFunc(words, func(word string) bool { return strings.HasPrefix(word, "./") }); i >= 0 {
		dir = path.Join(dir, strings.TrimSuffix(words[i], "..."))
	}
	if !inRepository(dir) {
		return fmt.Errorf("there is no package %s", dir)
	}
	var source strings.Builder
	for name, text := range repository() {
		if path.Dir(name) == dir {
			source.WriteString(text)
		}
	}
	for i, word := range words {
		flag, isFlag := strings.CutPrefix(strings.Replace(word, "-test.", "-", 1), "-")
		flag, _, _ = strings.Cut(flag, "=")
		kind := map[string]string{"run": "Test", "bench": "Benchmark", "fuzz": "Fuzz"}[flag]
		switch {
		case !isFlag:
		case !slices.Contains(goFlags, flag) && !regexp.MustCompile(`flag\.\w+\((&\S+ )?"`+flag+`"`).MatchString(source.String()):
			return fmt.Errorf("%s has no flag %s", dir, word)
		case kind != "" && words[i+1] != "^$":
			functions := captures(regexp.MustCompile(`\nfunc (`+kind+`\w*)`), source.String())
			top, _, _ := strings.Cut(words[i+1], "/")
			for pattern := range strings.SplitSeq(top, "|") {
				if !slices.ContainsFunc(functions, regexp.MustCompile(pattern).MatchString) {
					return fmt.Errorf("%s %s selects nothing in %s", word, pattern, dir)
				}
			}
		}
	}
	return nil
}

func (f docFlags) scriptLacks(script string) error {
	commands, err := commandsOf(script)
	dir := "."
	for _, words := range commands {
		switch program := words[0]; {
		case program == "agentlog":
			err = errors.Join(err, f.lacks(words[1:]))
		case program == "cd":
			dir = path.Join(dir, words[1])
		case program == "go" || strings.HasSuffix(program, ".test"):
			err = errors.Join(err, goLacks(dir, words[1:]))
		case !slices.Contains([]string{"curl", "jq", "ollama", "llama-server"}, program):
			err = errors.Join(err, fmt.Errorf("no test knows the program %s", program))
		}
	}
	return err
}

func TestDocsCommandsThatAreNotRunExist(t *testing.T) {
	flags := newUser(t).flagsByCommand()
	requireOfDocs(t, func(p docPage) (err error) {
		for _, b := range p.blocks() {
			if b.language == "bash" {
				err = errors.Join(err, flags.scriptLacks(b.text))
			}
		}
		for _, span := range p.spans() {
			words := strings.Fields(strings.TrimPrefix(span, "agentlog "))
			if strings.HasPrefix(span, "agentlog ") || strings.HasPrefix(span, "--") || len(words) > 1 && flags[words[0]] != nil {
				err = errors.Join(err, flags.lacks(words))
			}
		}
		return err
	},
		"`agentlog gone`", "`--gone`", "`export --follow`", fenced("bash", "agentlog serve --gone"), fenced("bash", "agentlag serve"),
		fenced("bash", "go test ./gone"), fenced("bash", "go test ./eventlog -bench Gone"), fenced("bash", "cd properties/peers && go run . -gone"),
	)
}
