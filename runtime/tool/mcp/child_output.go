package mcp

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/agentlog/agentlog/runtime/tool/internal/clip"
)

const maxStderr = 4 << 10

// errorOutput keeps part of whatever a server writes, on either output, that is not a protocol message.
type errorOutput struct {
	mu   sync.Mutex
	kept clip.Buffer
}

func newErrorOutput(secrets []string) *errorOutput {
	return &errorOutput{kept: clip.Buffer{Limit: maxStderr, Secrets: secrets}}
}

func (o *errorOutput) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.kept.Write(p)
}

func (o *errorOutput) text() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return strings.TrimSpace(o.kept.Text("The end follows."))
}

// messageFilter passes on only the lines that are messages. Many servers print a banner or a log among them,
// for which the SDK would end the connection.
type messageFilter struct {
	lines   *bufio.Scanner
	noise   io.Writer
	pending bytes.Buffer
}

func newSieve(output io.Reader, noise io.Writer) *messageFilter {
	lines := bufio.NewScanner(output)
	lines.Buffer(nil, maxMessage)
	return &messageFilter{lines: lines, noise: noise}
}

func (s *messageFilter) Read(p []byte) (int, error) {
	for s.pending.Len() == 0 {
		if !s.lines.Scan() {
			return 0, cmp.Or(s.lines.Err(), io.EOF)
		}
		line, to := bytes.TrimSpace(s.lines.Bytes()), s.noise
		if isMessage(line) {
			to = &s.pending
		}
		_, _ = fmt.Fprintf(to, "%s\n", line) // neither can fail
	}
	return s.pending.Read(p)
}

// isMessage reports whether a line claims to be JSON-RPC, alone or in a batch. The SDK judges the rest.
func isMessage(line []byte) bool {
	type envelope struct {
		Version string `json:"jsonrpc"`
	}
	if bytes.HasPrefix(line, []byte("[")) {
		var batch []envelope
		return json.Unmarshal(line, &batch, lenient) == nil && len(batch) > 0 && batch[0].Version != ""
	}
	var one envelope
	return json.Unmarshal(line, &one, lenient) == nil && one.Version != ""
}
