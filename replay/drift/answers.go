package drift

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/private"
	"github.com/agentlog/agentlog/runtime"
)

// Answers is a file of the replies that have been paid for. Each is synced before it is used. A nil Answers stores
// nothing.
type Answers struct {
	scope string

	mu   sync.Mutex
	file *os.File
	kept map[string]runtime.Reply
}

const (
	answersHeading = `{"agentlog_answers":1}`
	// maxAnswers bounds the file, which is held in memory.
	maxAnswers = 1 << 30
)

type answerLine struct {
	Scope   string           `json:"scope"`
	Key     string           `json:"key"`
	Content eventlog.Content `json:"content"`
	Finish  eventlog.Finish  `json:"finish,omitzero"`
	Usage   *eventlog.Usage  `json:"usage,omitzero"`
}

// OpenAnswers opens or creates the file. An answer is reused only for the same request, model name, role and sample,
// and under the same scope. Put into scope whatever else affects the answers, such as the server's address.
func OpenAnswers(path, scope string) (*Answers, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, fmt.Errorf("the file of answers: %w", err)
	}
	a := &Answers{scope: fmt.Sprintf("%.8x", sha256.Sum256([]byte(scope))), file: file, kept: map[string]runtime.Reply{}}
	if err = a.load(); err == nil {
		err = private.Restrict(file)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), file.Close())
	}
	return a, nil
}

// load reads the file. It skips a line that a crash left unfinished, whose question is then asked again.
func (a *Answers) load() error {
	switch info, err := a.file.Stat(); {
	case err != nil:
		return err
	case !info.Mode().IsRegular() || info.Size() > maxAnswers:
		return fmt.Errorf("answers are kept in a regular file of at most %d GiB", maxAnswers>>30)
	case info.Size() == 0:
		_, err = io.WriteString(a.file, answersHeading)
		return err
	}
	lines := bufio.NewScanner(a.file)
	lines.Buffer(nil, maxAnswers)
	if !lines.Scan() || lines.Text() != answersHeading {
		return errors.New("it is not a file of answers, and is left as it is")
	}
	for lines.Scan() {
		var line answerLine
		if json.Unmarshal(lines.Bytes(), &line) == nil && line.Scope == a.scope {
			a.kept[line.Key] = runtime.Reply{Content: line.Content, Finish: line.Finish, Usage: line.Usage}
		}
	}
	return lines.Err()
}

// Len returns how many answers are stored under the scope.
func (a *Answers) Len() int {
	if a == nil {
		return 0
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(a.kept)
}

// Close closes the file.
func (a *Answers) Close() error { return a.file.Close() }

func (a *Answers) get(key string) (reply runtime.Reply, kept bool) {
	if a == nil {
		return reply, false
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	reply, kept = a.kept[key]
	return reply, kept
}

// put appends an answer. It writes the line break first, so that the answer stands apart from any unfinished line
// before it.
func (a *Answers) put(key string, reply runtime.Reply) error {
	if a == nil {
		return nil
	}
	line, err := json.Marshal(answerLine{a.scope, key, reply.Content, reply.Finish, reply.Usage}, jsontext.AllowInvalidUTF8(true))
	a.mu.Lock()
	defer a.mu.Unlock()
	if err == nil {
		_, err = a.file.Write(append([]byte("\n"), line...))
	}
	if err = cmp.Or(err, a.file.Sync()); err != nil {
		return fmt.Errorf("an answer cannot be kept: %w", err)
	}
	a.kept[key] = reply
	return nil
}
