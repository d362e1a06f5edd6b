package workspace

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/media"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/tool/internal/clip"
)

const (
	defaultLines = 2000
	// sniffSize is how much of a file tells whether it is text.
	sniffSize     = 8 << 10
	byteOrderMark = "\ufeff"
)

var (
	errBinary   = errors.New("it is a binary file, not text")
	errTooLarge = fmt.Errorf("it is larger than %d MiB", maxFileSize>>20)
)

type readArgs struct {
	Path   string `json:"path" jsonschema:"The file, relative to the workspace"`
	Offset int    `json:"offset,omitempty" jsonschema:"The first line to show, counted from 1"`
	Limit  int    `json:"limit,omitempty" jsonschema:"The most lines to show; 2000 if left out"`
}

func (w *Workspace) readFile(ctx context.Context, call runtime.Call, args readArgs) (_ eventlog.Content, err error) {
	defer explain(&err, "read", args.Path)
	if args.Offset < 0 || args.Limit < 0 {
		return nil, errors.New("offset and limit cannot be negative")
	}
	at, err := w.locate(ctx, args.Path)
	if err != nil {
		return nil, err
	}
	file, _, err := w.openFile(at)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if w.isCredential(at.name) {
		if !call.Approved { // it became a credential file after the call was allowed
			return nil, errCredentials
		}
		w.findSecrets(filepath.Join(w.realDir, at.name))
	}

	reader := bufio.NewReaderSize(file, 2*maxOutput)
	start, err := reader.Peek(sniffSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if media.ImageType(start) != "" {
		return readImage(reader, filepath.Base(at.name))
	}
	if err := checkText(start); err != nil {
		return nil, err
	}
	text, err := w.readLines(ctx, reader, max(args.Offset, 1), cmp.Or(args.Limit, defaultLines))
	return eventlog.Text(w.found.mask(text)), err
}

func readImage(reader io.Reader, name string) (eventlog.Content, error) {
	data, err := io.ReadAll(io.LimitReader(reader, media.MaxImageSize+1))
	if err != nil {
		return nil, err
	}
	if _, err := media.FitImage(data); err != nil {
		return nil, err
	}
	return eventlog.Content{{Media: &eventlog.Media{Type: media.ImageType(data), Name: name, Data: data}}}, nil
}

func checkText(start []byte) error {
	switch {
	case bytes.HasPrefix(start, []byte("\xff\xfe")), bytes.HasPrefix(start, []byte("\xfe\xff")):
		return errors.New("it is in UTF-16, and must be converted to UTF-8 first")
	case bytes.IndexByte(start, 0) >= 0, bytes.HasPrefix(start, []byte("%PDF-")):
		return errBinary
	}
	return nil
}

// readLines shows whole lines, unless the first alone is too long.
func (w *Workspace) readLines(ctx context.Context, reader *bufio.Reader, first, limit int) (string, error) {
	var text strings.Builder
	for n := 1; ; n++ {
		line, err := nextLine(ctx, reader)
		if n == 1 {
			line = strings.TrimPrefix(line, byteOrderMark)
		}
		switch {
		case err != nil:
			return "", err
		case line == "" && n == 1:
			return clip.Note("", "The file is empty."), nil
		case line == "" && n <= first:
			return "", fmt.Errorf("offset %d is past its last line, which is %d", first, n-1)
		case line == "":
			return text.String(), nil
		case n < first:
		case n == first && len(line) > maxOutput:
			return clip.Note(clip.Head(line, maxOutput, w.wholeSecrets()),
				"Line %d is too long, and is cut here. Use search or shell for the rest of it, and offset %d for any lines after it.", n, n+1), nil
		case n-first == limit || text.Len()+len(line) > maxOutput:
			return clip.Note(text.String(), "These are lines %d to %d. For more, use offset %d.", first, n-1, n), nil
		default:
			text.WriteString(line)
		}
	}
}

// nextLine returns as much of a line as the reader's buffer holds, and skips the rest. At the end it returns "".
func nextLine(ctx context.Context, reader *bufio.Reader) (string, error) {
	start, err := reader.ReadSlice('\n')
	line := string(start)
	for errors.Is(err, bufio.ErrBufferFull) && ctx.Err() == nil {
		_, err = reader.ReadSlice('\n')
	}
	if errors.Is(err, io.EOF) {
		return line, nil
	}
	return line, cmp.Or(ctx.Err(), err)
}

// readText returns the whole of a text file.
func (w *Workspace) readText(at place) (string, error) {
	file, info, err := w.openFile(at)
	if err != nil {
		return "", err
	}
	defer file.Close()
	var text strings.Builder
	reader := io.TeeReader(io.LimitReader(file, maxFileSize+1), &text) // it may be growing
	start, err := io.ReadAll(io.LimitReader(reader, sniffSize))
	if err := cmp.Or(err, checkText(start)); err != nil {
		return "", err
	}
	if info.Size() > maxFileSize {
		return "", errTooLarge
	}
	_, err = io.Copy(io.Discard, reader)
	if text.Len() > maxFileSize {
		return "", errTooLarge
	}
	return text.String(), err
}
