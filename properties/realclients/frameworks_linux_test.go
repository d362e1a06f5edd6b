package realclients

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"github.com/agentlog/agentlog/properties/internal/isolate"
)

// python, vercel and golang each return the function that makes the command of one of our small agents, given a goal.

func python(script string, flags ...string) func(goal string) []string {
	return func(goal string) []string {
		return append([]string{filepath.Join(pythonClients, "bin/python"), must(filepath.Abs("testdata/python/" + script))}, append(flags, goal)...)
	}
}

func vercel(api, mode string) func(goal string) []string {
	return func(goal string) []string {
		return []string{must(exec.LookPath("node")), compiledAgent(), api, mode, goal}
	}
}

func golang(name string) func(goal string) []string {
	return func(goal string) []string { return []string{isolate.Built(name), goal} }
}

// compiledAgent compiles the TypeScript agent in a folder from which it finds the installed packages.
var compiledAgent = sync.OnceValue(func() string {
	dir := must(os.MkdirTemp("", "node"))
	check(os.CopyFS(dir, os.DirFS("testdata/node")))
	check(os.Symlink(filepath.Join(nodeClients, "node_modules"), filepath.Join(dir, "node_modules")))
	tsc := exec.CommandContext(context.Background(), filepath.Join(nodeClients, "node_modules/.bin/tsc"), "--noCheck", "--project", dir)
	if out, err := tsc.CombinedOutput(); err != nil {
		panic(fmt.Sprintf("tsc: %v\n%s", err, out))
	}
	return filepath.Join(dir, "agent.js")
})
