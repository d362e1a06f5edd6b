package main_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"runtime"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
)

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	must(io.WriteString(w, text))
	check(w.Close())
	return packed.String()
}

func zstdPacked(text string) string {
	return string(must(zstd.NewWriter(nil)).EncodeAll([]byte(text), nil))
}

func TestACompressedTranscriptIsReadOnceWhateverItsName(t *testing.T) {
	u := newUser(t)
	u.write("runs/a.jsonl.gz", gzipped(chat("a", "ls")))
	u.write("runs/b.jsonl.zst", zstdPacked(chat("b", "ls")))
	u.write("runs/c", zstdPacked(chat("c", "ls")))
	u.write("runs/twin.jsonl", chat("twin", "ls")+chat("grown", "ls"))
	u.write("runs/twin.jsonl.gz", gzipped(chat("twin", "ls")))
	u.write("runs/twin.jsonl.zst", zstdPacked(chat("twin", "ls")))
	u.write("runs/rotated.jsonl", chat("new", "ls"))
	u.write("runs/rotated.jsonl.gz", gzipped(chat("old", "ls")))
	u.write("runs/LICENSE", "MIT")
	u.write("runs/README.md", "[![build](x)](y)")
	o := u.run(0, "stats", "runs", "--json")
	if o.says(`"sessions": 6`, `"turns": 14`, `"skipped": []`); o.stderr != "" {
		t.Errorf("it complains: %s", o.stderr)
	}
}

func TestACompressedFileThatCannotBeReadIsNamed(t *testing.T) {
	u := newUser(t)
	whole := gzipped(chat("a", "ls"))
	u.write("runs/cut.jsonl.gz", whole[:len(whole)-12])
	u.write("runs/huge.jsonl.zst", strings.Repeat(zstdPacked(strings.Repeat(chat("a", "ls"), 20_000)), 300))
	u.run(2, "stats", "runs").complains("cut.jsonl.gz: it cannot be decompressed, since it is cut short", "huge.jsonl.zst: the file is too large")
}

func TestACheckDoesNotPassOverALikelyTranscript(t *testing.T) {
	episode := `{"messages":[{"role":"user","content":"a"}]}` + "\n"
	for name, c := range map[string]struct {
		text string
		code int
	}{
		"b.jsonl.xz":    {"\xfd7zXZ\x00", 2},
		"b.jsonl":       {`{"kind":"step"}`, 2},
		"b.json":        {`{"turns":[{"by":"assistant"}]}`, 2},
		"set.jsonl":     {episode + episode[:20] + "\n" + episode, 2},
		"empty.jsonl":   {"", 0},
		"history.jsonl": {`{"display":"hi","sessionId":"abc"}`, 0},
		"package.json":  {`{"name":"x"}`, 0},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			u.write("p.yaml", noPush)
			u.write("runs/a.jsonl", chat("one", "ls"))
			u.write("runs/"+name, c.text)
			u.run(0, "replay", "runs", "--policy", "p.yaml")
			u.run(c.code, "replay", "runs", "--policy", "p.yaml", "--check").complains(name)
		})
	}
}

// endless repeats a text, and counts what has been taken.
type endless struct {
	text  string
	taken int
}

func (e *endless) Read(p []byte) (int, error) {
	n := copy(p, e.text[e.taken%len(e.text):])
	e.taken += n
	return n, nil
}

func TestAnEndlessPipeIsRefused(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no /dev/stdin")
	}
	for name, c := range map[string]struct {
		line, want string
		within     int
	}{
		"text":     {"y\n", "does not begin with {", 2 << 20},
		"zeros":    {"\x00", "the file is empty", 2 << 20},
		"json":     {"{}\n", "it is JSON, but not", 2 << 20},
		"messages": {`{"role":"user","content":"a"}` + "\n", "the limit is 1 GiB", 1026 << 20},
	} {
		t.Run(name, func(t *testing.T) {
			pipe, cmd := &endless{text: strings.Repeat(c.line, 1<<16)}, newUser(t).command("stats", "/dev/stdin")
			cmd.Stdin = pipe
			if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != 2 || !strings.Contains(string(out), c.want) || pipe.taken > c.within {
				t.Errorf("after %d bytes, got %v: %s", pipe.taken, cmd.ProcessState, out)
			}
		})
	}
}
