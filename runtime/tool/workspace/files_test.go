package workspace_test

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime/tool/internal/tooltest"
	"github.com/agentlog/agentlog/runtime/tool/workspace"
)

func TestOpen(t *testing.T) {
	t.Chdir(fill(t.TempDir(), files{"sub/file": ""}))
	for dir, why := range map[string]string{"": "no folder", "missing": `"missing"`, "sub/file": "not a folder"} {
		if _, err := workspace.Open(dir); err == nil || !strings.Contains(err.Error(), why) {
			t.Errorf("Open(%q): %v, want %q", dir, err, why)
		}
	}
	if _, err := workspace.Open("sub", workspace.ShellTimeout(0)); err == nil {
		t.Error("a timeout of zero was taken")
	}
	for _, all := range []string{"sub", "."} {
		if _, err := workspace.Open("sub", workspace.Protect(all)); err == nil || !strings.Contains(err.Error(), "protected") {
			t.Errorf("protecting %q: %v", all, err)
		}
	}
}

func TestOnlyReadsRunTogetherAndUnasked(t *testing.T) {
	var got []string
	for _, tool := range newRig(t, nil, workspace.ShellTimeout(time.Hour)).Tools() {
		def := tool.Def()
		got = append(got, fmt.Sprint(def.Name, " ", def.Effect == eventlog.EffectRead, def.Effect == eventlog.EffectWrite, def.Concurrent))
		if def.Name == "shell" && def.Timeout.Duration() <= time.Hour {
			t.Errorf("the runtime would give up after %v, before the shell does", def.Timeout.Duration())
		}
	}
	want := "read_file true false true, list_files true false true, search true false true, " +
		"write_file false true false, edit_file false true false, shell false true false"
	if strings.Join(got, ", ") != want {
		t.Errorf("got %q", got)
	}
}

func TestRead(t *testing.T) {
	r := newRig(t, files{
		"a": "\ufeffone\ntwo\nthree", "empty": "", "d/x": "", "bin": "a\x00b", "pdf": "%PDF-1.7\n", "wide": "\xff\xfea\x00",
		"long": strings.Repeat("word ", 100_000) + "\nnext\n",
	})
	r.read("a").Is("one\ntwo\nthree")
	r.read(r.path("a")).Is("one\ntwo\nthree")
	r.call("read_file", args{"path": "a", "offset": 2, "limit": 1}).Is("two\n[These are lines 2 to 2. For more, use offset 3.]")
	r.call("read_file", args{"path": "a", "offset": 2, "limit": 2}).Is("two\nthree")
	r.call("read_file", args{"path": "a", "offset": 4}).Fails("past its last line, which is 3")
	r.call("read_file", args{"path": "a", "limit": -1}).Fails("negative")
	r.read("empty").Is("[The file is empty.]")
	r.read("missing").Fails(`cannot read "missing"`)
	r.read("a\x00").Fails("not a valid path")
	r.read("d").Fails("folder")
	r.read("bin").Fails("binary")
	r.read("pdf").Fails("binary")
	r.read("wide").Fails("UTF-16")
	if text := r.read("long").Has("word \n[Line 1 is too long", "offset 2"); len(text) > 65<<10 {
		t.Errorf("%d bytes were shown", len(text))
	}
	r.call("read_file", args{"path": "long", "offset": 2}).Is("next\n")
}

func TestALongFileCanBeReadWholeInParts(t *testing.T) {
	var whole, got strings.Builder
	for n := range 5000 {
		fmt.Fprintf(&whole, "%d %s\n", n, strings.Repeat("x", n/50))
	}
	r := newRig(t, files{"f": whole.String()})
	for offset, more := 1, true; more; {
		var part, note string
		part, note, more = strings.Cut(r.call("read_file", args{"path": "f", "offset": offset}).Has(), "[")
		offset += strings.Count(part, "\n")
		if len(part) > 64<<10 || more && !strings.Contains(note, fmt.Sprintf("offset %d.", offset)) {
			t.Fatalf("%d bytes, up to line %d, and then %q", len(part), offset, note)
		}
		got.WriteString(part)
	}
	if got.String() != whole.String() {
		t.Error("the parts do not add up to the file")
	}
}

func TestImages(t *testing.T) {
	image := tooltest.PNG(2, 2)
	r := newRig(t, files{
		"a.dat": string(image), "broken.png": string(image[:12]), "wide.png": string(tooltest.PNG(9000, 1)),
		"cut.png": string(image[:40]), "cut.webp": "RIFF\xff\x00\x00\x00WEBPVP8 junk", "empty.webp": "RIFF\x00\x00\x00\x00WEBPVP8 junk",
		"heavy.png": string(image) + strings.Repeat("x", 4<<20), "huge.png": string(image) + strings.Repeat("x", 30<<20),
		"endless.png": string(tooltest.PNG(70_000, 1)),
	})
	content := r.read("a.dat").Content
	if len(content) != 1 || content[0].Media == nil || content[0].Media.Type != "image/png" || !bytes.Equal(content[0].Media.Data, image) {
		t.Errorf("got %+v", content)
	}
	for _, name := range []string{"broken.png", "cut.png", "cut.webp", "empty.webp"} {
		r.read(name).Fails("damaged")
	}
	for _, name := range []string{"wide.png", "heavy.png"} { // these are fitted on the wire
		if content := r.read(name).Content; len(content) != 1 || content[0].Media == nil {
			t.Errorf("%s came as %+v", name, content)
		}
	}
	r.read("endless.png").Fails("70000 by 1")
	r.read("huge.png").Fails("over the limit")
}

func TestWrite(t *testing.T) {
	r := newRig(t, nil)
	r.write("a/b/c.txt", "hello").Is("Wrote 5 bytes to a/b/c.txt.")
	r.expectFile("a/b/c.txt", "hello")
	r.write(r.path("a/b/c.txt"), "").Has()
	r.expectFile("a/b/c.txt", "")
	for _, folder := range []string{"", ".", "a", "new/"} {
		r.write(folder, "x").Fails("folder")
	}
	r.write("a/b/c.txt/d", "x").Fails("cannot write")
	r.write(strings.Repeat("n", 300), "x").Fails("cannot write")
	r.call("list_files", nil).Is("a/\na/b/\na/b/c.txt")
}

func TestEdit(t *testing.T) {
	for _, c := range []struct{ name, before, from, to, after, fails string }{
		{"plain", "a\nb\nc\n", "b\n", "$1\\n\n", "a\n$1\\n\nc\n", ""},
		{"CRLF", "a\r\nb\r\nc\r\n", "\nb\nc", "\nx\ny\r\nz", "a\r\nx\r\ny\r\nz\r\n", ""},
		{"last line of CRLF", "a\r\nb", "b", "b\nc", "a\r\nb\r\nc", ""},
		{"mixed", "a\r\nb\nc\r\n", "b", "x\ny", "a\r\nx\ny\nc\r\n", ""},
		{"BOM", "\ufeffa\n", "\ufeffa", "b", "\ufeffb\n", ""},
		{"BOM in both", "\ufeffa\n", "\ufeffa", "\ufeffb", "\ufeffb\n", ""},
		{"Latin-1", "caf\xe9 a", " a", " b", "caf\xe9 b", ""},
		{"absent", "a", "b", "c", "a", "not in the file"},
		{"twice", "a a", "a", "b", "a a", "more than once"},
		{"overlapping", "aaa", "aa", "b", "aaa", "more than once"},
		{"empty", "a", "", "b", "a", "empty"},
		{"same", "a", "a", "a", "a", "the same"},
		{"binary", "a\x00", "a", "b", "a\x00", "binary"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t, files{"f": c.before})
			if result := r.edit("f", c.from, c.to); c.fails != "" {
				result.Fails(c.fails)
			} else {
				result.Has("Edited f at line")
			}
			r.expectFile("f", c.after)
		})
	}
}

func TestEditsFromManySessionsAllLandAndAreNeverSeenHalfDone(t *testing.T) {
	padding := strings.Repeat(".", 1<<20)
	r := newRig(t, files{"f": "abcdefgh" + padding})
	var sessions sync.WaitGroup
	for letter := range strings.SplitSeq("abcdefgh", "") {
		sessions.Go(func() {
			r.edit("f", letter, strings.ToUpper(letter)).Has()
			if size := len(r.content("f")); size != 8+len(padding) {
				t.Errorf("a reader saw %d bytes", size)
			}
		})
	}
	sessions.Wait()
	r.expectFile("f", "ABCDEFGH"+padding)
}

func TestListAndSearch(t *testing.T) {
	r := newRig(t, files{
		"a.go": "\ufeffpackage a\r\n// TODO\r\n", "src/b.go": "todo\n", "src/deep/c.txt": "x\nTODO",
		".git/config": "TODO", "bin": "TODO\x00",
	})
	r.call("list_files", nil).Is(".git/\na.go\nbin\nsrc/\nsrc/b.go\nsrc/deep/\nsrc/deep/c.txt")
	r.call("list_files", args{"path": ".git"}).Is(".git/config")
	r.call("list_files", args{"glob": "*.go"}).Is("a.go\nsrc/b.go")
	r.call("list_files", args{"path": "src", "glob": "deep/*"}).Is("src/deep/c.txt")
	r.call("list_files", args{"glob": "["}).Fails("glob")
	r.call("list_files", args{"path": "missing"}).Fails(`cannot list "missing"`)

	r.call("search", args{"pattern": "TODO$"}).Is("a.go:2:// TODO\nsrc/deep/c.txt:2:TODO")
	r.call("search", args{"pattern": "(?i)todo", "glob": "src/**/*.go"}).Is("src/b.go:1:todo")
	r.call("search", args{"pattern": "^package", "path": "a.go"}).Is("a.go:1:package a")
	r.call("search", args{"pattern": "absent"}).Is("[Nothing was found.]")
	r.call("search", args{"pattern": "TODO", "path": "bin"}).Has("could not be read", "binary")
	r.call("search", args{"pattern": "("}).Fails("missing closing )")
}

func TestListAndSearchSayWhatTheyLeaveOut(t *testing.T) {
	filler := strings.Repeat("filler ", 5000)
	content := files{"z.txt": filler + "needle " + filler, "huge": filler}
	for n := range 1100 {
		content[fmt.Sprintf("many/%d", n)] = "hay\n"
	}
	r := newRig(t, content)
	check(os.Truncate(r.path("huge"), 33<<20))
	r.call("list_files", nil).Has("z.txt", "cut after 1000 lines", "narrower")
	r.call("search", args{"pattern": "hay"}).Has("cut after 200 lines")
	text := r.call("search", args{"pattern": "needle"}).Has("z.txt:1:[…]filler", "needle", "filler […]", "huge: it is larger than 32 MiB")
	if len(text) > 1000 {
		t.Errorf("one match took %d bytes", len(text))
	}
	r.edit("huge", "a", "b").Fails("larger than 32 MiB")
}
