package main

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"unicode"
)

// sourceText is size bytes of Go's own source, which compresses as what an agent reads does.
func sourceText(ctx context.Context, size int) (string, error) {
	root, err := exec.CommandContext(ctx, "go", "env", "GOROOT").Output()
	if err != nil {
		return "", fmt.Errorf("find Go's source: %w", err)
	}
	var text strings.Builder
	source := os.DirFS(filepath.Join(strings.TrimSpace(string(root)), "src"))
	err = fs.WalkDir(source, ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case text.Len() >= size:
			return fs.SkipAll
		case entry.Name() == "testdata" || entry.Name() == "vendor":
			return fs.SkipDir
		case entry.IsDir() || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go"):
			return nil
		}
		file, err := fs.ReadFile(source, path)
		if isHandWrittenASCII(file) {
			text.Write(file)
		}
		return err
	})
	if err != nil {
		return "", fmt.Errorf("read Go's source: %w", err)
	}
	if text.Len() < size {
		return "", fmt.Errorf("the workload needs %d bytes of Go's source, and there are %d", size, text.Len())
	}
	return text.String()[:size], nil
}

func isHandWrittenASCII(file []byte) bool {
	return !bytes.Contains(file, []byte("DO NOT EDIT")) && !bytes.ContainsFunc(file, func(r rune) bool { return r > unicode.MaxASCII })
}
