package properties

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	script "github.com/agentlog/agentlog/runtime/runtimetest"
)

// In a turn of the workload, a scripted model reads the whole history and returns text and a call,
// and a tool, declared as a write, returns more text. No two turns have the same text.
const (
	textSize, argsSize, resultSize = 300, len(`{"path":"f000000.go"}`), 2048
	payloadSize                    = textSize + argsSize + resultSize
)

// sourceText is 16 MB of Go's own source: ASCII, and neither tests nor generated.
var sourceText = sync.OnceValue(func() string {
	root := strings.TrimSpace(string(must(exec.CommandContext(ctx, "go", "env", "GOROOT").Output())))
	var text strings.Builder
	check(filepath.WalkDir(filepath.Join(root, "src"), func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case text.Len() >= 16e6:
			return fs.SkipAll
		case entry.Name() == "testdata" || entry.Name() == "vendor":
			return fs.SkipDir
		case entry.IsDir() || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go"):
			return nil
		}
		if data := must(os.ReadFile(path)); !bytes.Contains(data, []byte("DO NOT EDIT")) && !bytes.ContainsFunc(data, func(r rune) bool { return r > 127 }) {
			text.Write(data)
		}
		return nil
	}))
	return text.String()
})

type pathArgs struct {
	Path string `json:"path"`
}

// runWorkload runs sessions side by side, each for some turns and then an answer.
func runWorkload(log eventlog.Log, sessions, turns int) {
	text := sourceText()
	model := func(_ context.Context, request runtime.Request) (runtime.Reply, error) {
		for _, m := range request.Messages {
			if len(m.Content) == 0 {
				return runtime.Reply{}, errors.New("an empty message is in the history")
			}
		}
		if request.Turn > turns {
			return script.Say("done"), nil
		}
		slot := must(strconv.Atoi(request.Session))*turns + request.Turn - 1
		reply := script.Together(script.Say(text[slot*(textSize+resultSize):][:textSize]), script.Call("read_file", fmt.Sprintf(`{"path":"f%06d.go"}`, slot)))
		reply.Content[1].Call.ProviderID = fmt.Sprintf("call_%06d", slot)
		return reply, nil
	}
	tool := func(_ context.Context, _ runtime.Call, args pathArgs) (string, error) {
		slot, err := strconv.Atoi(args.Path[1:7])
		return text[slot*(textSize+resultSize)+textSize:][:resultSize], err
	}
	rt := must(runtime.Open(ctx, log, runtime.Agent{
		Name: "bench", Model: script.ModelFunc(model), Policy: policy.MustParse("default: allow"), Tools: []runtime.Tool{runtime.Func("read_file", "", tool)},
	}))
	defer rt.Close()
	var running sync.WaitGroup
	for i := range sessions {
		running.Go(func() {
			if result := must(rt.Send(ctx, strconv.Itoa(i), "go")); result.Turns != turns+1 {
				panic(result)
			}
		})
	}
	running.Wait()
}
