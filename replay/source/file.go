package source

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/logfile"
	"github.com/agentlog/agentlog/replay/transcript"
)

// file is a transcript file or a log in a set.
type file struct {
	path  string
	size  int64        // as it is stored
	named bool         // the caller named the file itself, and not only its folder
	piped spool        // what came through a pipe, which can be read only once
	isLog bool         // it must be opened as a log, whatever it looks like
	log   eventlog.Log // already open

	rollouts []file // set if this entry stands for all the files of a Codex thread
}

// content reads what a file holds, which it decompresses if need be.
type content struct {
	io.Reader
	compressed bool
	close      func()
}

func (f file) open() (*content, error) {
	if f.piped != nil {
		return decompress(f.piped.reader(), func() {})
	}
	stored, err := os.Open(f.path)
	if err != nil {
		return nil, err
	}
	return decompress(stored, func() { _ = stored.Close() }) // It was only read.
}

// maxZstdWindow is the most that the zstd program gives a file unless it is told otherwise.
const maxZstdWindow = 128 << 20

// decompress detects gzip and zstd by the first bytes, whatever the file's name.
func decompress(stored io.Reader, closeStored func()) (*content, error) {
	r := bufio.NewReaderSize(stored, zstd.HeaderMaxSize)
	head, _ := r.Peek(zstd.HeaderMaxSize) // The next read meets the same error.
	c := &content{Reader: r, close: closeStored}
	var err error
	switch {
	case bytes.HasPrefix(head, []byte("\x1f\x8b")):
		c.Reader, err = gzip.NewReader(bufio.NewReader(r))
	case new(zstd.Header).Decode(head) == nil:
		c.Reader, err = zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow)) // It starts no goroutine.
	default:
		return c, nil
	}
	if c.compressed = true; err != nil {
		c.close()
		return nil, c.explain(err)
	}
	return c, nil
}

func (c *content) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	return n, c.explain(err)
}

func (c *content) explain(err error) error {
	if _, ofFile := errors.AsType[*fs.PathError](err); err == nil || errors.Is(err, io.EOF) || ofFile || !c.compressed {
		return err
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("it cannot be decompressed, since it is cut short; zcat or zstdcat can recover its beginning")
	}
	return fmt.Errorf("it cannot be decompressed: %w", err)
}

func (c *content) readUpTo(limit int64) ([]byte, error) {
	buf := bytes.NewBuffer(make([]byte, 0, logfile.SniffLen+bytes.MinRead))
	_, err := buf.ReadFrom(io.LimitReader(c, limit))
	return buf.Bytes(), err
}

func (f file) readUpTo(limit int64) ([]byte, error) {
	c, err := f.open()
	if err != nil {
		return nil, err
	}
	defer c.close()
	return c.readUpTo(limit)
}

// preview is what is known of a file before it is parsed.
type preview struct {
	isLog, mayBeTranscript bool
	size                   int64 // of a transcript's content
	// content is set for a transcript that is not compressed. It is still open, reads from the start, and may be closed twice.
	content *content
}

// preview looks at the start of a file. It reads a compressed transcript to its end without keeping it, so one that
// expands too far takes no memory.
func (f file) preview() (preview, error) {
	c, err := f.open()
	if err != nil {
		return preview{}, err
	}
	head, err := c.readUpTo(logfile.SniffLen)
	p := preview{isLog: logfile.Sniff(head), mayBeTranscript: hasJSONName(f.path) || transcript.Sniff(head), size: f.size}
	switch {
	case err == nil && !c.compressed && !p.isLog && !f.isLog && p.mayBeTranscript:
		c.Reader, p.content = io.MultiReader(bytes.NewReader(head), c.Reader), c
		return p, nil
	case err != nil || !c.compressed:
	case p.isLog:
		err = fmt.Errorf("%w: it is a compressed log, so decompress it first", transcript.ErrUnknownFormat)
	case p.mayBeTranscript:
		p.size, err = io.Copy(io.Discard, io.LimitReader(c, transcript.MaxSize))
		p.size += int64(len(head))
	}
	c.close()
	return p, err
}
