package source

import (
	"bytes"
	"io"
	"os"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay/transcript"
)

type file struct {
	path  string
	size  int64
	named bool         // the caller gave it, and did not just give its folder
	data  []byte       // of a pipe, which can be read only once
	isLog bool         // whatever it looks like
	log   eventlog.Log // already open
}

func (f file) head() ([]byte, error) {
	if f.data != nil {
		return f.data[:min(len(f.data), eventlog.SniffLen)], nil
	}
	return readUpTo(f.path, eventlog.SniffLen, eventlog.SniffLen)
}

func (f file) content() ([]byte, error) {
	if f.data != nil {
		return f.data, nil
	}
	return readAll(f.path, f.size)
}

func readAll(path string, size int64) ([]byte, error) {
	if size > transcript.MaxSize {
		return nil, transcript.ErrTooLarge
	}
	return readUpTo(path, size, transcript.MaxSize+1)
}

func readUpTo(path string, expected, limit int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	buf := bytes.NewBuffer(make([]byte, 0, expected+bytes.MinRead))
	_, err = buf.ReadFrom(io.LimitReader(f, limit))
	return buf.Bytes(), err
}
