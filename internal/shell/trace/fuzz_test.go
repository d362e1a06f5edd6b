package trace_test

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/bmatcuk/doublestar/v4"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/interp"
	"mvdan.cc/sh/v3/syntax"

	"github.com/agentlog/agentlog/internal/shell"
	"github.com/agentlog/agentlog/internal/shell/trace"
)

// FuzzFiles holds the files of a command against those that an interpreter would open.
func FuzzFiles(f *testing.F) {
	for _, command := range []string{
		`cd a && cat b >c; (cd ..; rm d) 2>>e`, `f=a; for g in $f "b c" {d,e}; do cat "$g" <$g.in; done`, `cat a*[bc] '?' \[ "$PWD/d"`,
		`if cd a; then f=b; else f=c; fi; x || cd d; echo >${f%b}e`, `export f=(a b); case x in x) cd /c;; esac; rm "${f[@]}" $(cat d)`,
		`find . -name a -o \( -name b \) -exec cp {} c \; | xargs -I% tar cf % -C d e`, `sed -i 's/a/b/w c' d; git -C e show f:g -- ':!h'`,
		`pwsh -c 'cp -Path a b; ren c d'; cmd /c 'del /s e'; rg -g '{f,g}' h; curl -O i -F j=@k; zip l m`,
		`cd a && cat b >c!(d)e`, `git ls-files a | while read -r f; do rm "$f"; done`, `pwsh -c 'gci a | ri; gc (Join-Path b c)'`,
	} {
		f.Add(command)
	}
	f.Fuzz(func(t *testing.T, command string) {
		script, err := shell.Parse(command)
		if err != nil {
			return
		}
		files := trace.Files(script)
		for _, file := range files {
			if file.Path == "" || file.Glob && !doublestar.ValidatePattern(file.Path) && !file.Unknown {
				t.Errorf("%+v is not well formed", file)
			}
		}
		for _, opened := range wouldOpen(t, command) {
			if !slices.ContainsFunc(files, func(file trace.File) bool { return mayBe(file, opened) }) {
				t.Errorf("it opens %+v, but its files are %s", opened, describe(t, files))
			}
		}
	})
}

const startFolder = "/start/here"

func mayBe(file, opened trace.File) bool {
	name := file.Path
	if !path.IsAbs(name) {
		name = path.Join(startFolder, name)
	}
	// The interpreter finds no file for a pattern, so it opens the pattern's own text.
	return file.Write == opened.Write && (file.Unknown || name == opened.Path || file.Glob && strings.ContainsAny(opened.Path, "*?[") ||
		file.Glob && doublestar.MatchUnvalidated(name, opened.Path) ||
		file.Tree && strings.HasPrefix(opened.Path, strings.TrimSuffix(name, "/")+"/"))
}

// wouldOpen interprets a command in which every folder exists and no program is started. It lists the files of
// redirects, cat and rm. It lists none for a command that might not end, or that the interpreter cannot keep harmless.
func wouldOpen(t *testing.T, command string) (opened []trace.File) {
	file, err := syntax.NewParser().Parse(strings.NewReader(command), "")
	if err != nil || len(command) > 200 || strings.ContainsAny(command, "~\r") || !isFinite(file) {
		return nil
	}
	var mu sync.Mutex // the parts of a pipeline run at once
	note := func(ctx context.Context, name string, write bool) {
		mu.Lock()
		defer mu.Unlock()
		if name != "" && name != "-" && !strings.Contains(name, "dev/") {
			if !path.IsAbs(name) {
				name = interp.HandlerCtx(ctx).Dir + "/" + name
			}
			opened = append(opened, trace.File{Path: path.Clean(name), Write: write})
		}
	}
	runner, err := interp.New(interp.Env(expand.ListEnviron()),
		func(r *interp.Runner) error { r.Dir = startFolder; return nil },
		interp.StatHandler(func(context.Context, string, bool) (fs.FileInfo, error) { return fstest.MapFS{}.Stat(".") }),
		interp.AccessHandler(func(context.Context, string, interp.AccessMode) error { return nil }),
		interp.ReadDirHandler2(func(context.Context, string) ([]fs.DirEntry, error) { return nil, nil }),
		interp.OpenHandler(func(ctx context.Context, name string, flag int, _ os.FileMode) (io.ReadWriteCloser, error) {
			note(ctx, name, flag&(os.O_WRONLY|os.O_RDWR) != 0)
			return os.OpenFile(os.DevNull, os.O_RDWR, 0)
		}),
		interp.CallHandler(func(ctx context.Context, argv []string) ([]string, error) {
			switch hasOption := slices.ContainsFunc(argv, func(arg string) bool { return arg == "" || arg[0] == '-' }); {
			case hasOption:
			case argv[0] == "cd" && len(argv) == 2, argv[0] == "echo", argv[0] == "false":
				return argv, nil
			case argv[0] == "cat", argv[0] == "rm":
				for _, name := range argv[1:] {
					note(ctx, name, argv[0] == "rm")
				}
				return []string{"true"}, nil
			case argv[0] == "x":
				return []string{"false"}, nil
			}
			return nil, errNotInterpreted
		}))
	if err != nil {
		t.Fatal(err)
	}
	if errors.Is(runner.Run(t.Context(), file), errNotInterpreted) {
		return nil
	}
	return opened
}

var errNotInterpreted = errors.New("the interpreter does not run this")

func isFinite(file *syntax.File) bool {
	for node := range syntax.Preorder(file) {
		switch n := node.(type) {
		case *syntax.WhileClause, *syntax.CStyleLoop, *syntax.FuncDecl, *syntax.ProcSubst, *syntax.CoprocClause:
			return false
		case *syntax.ForClause:
			if n.Select {
				return false
			}
		case *syntax.Stmt:
			if n.Background {
				return false
			}
		}
	}
	return true
}
