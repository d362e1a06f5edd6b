package replaytest

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/atomicfile"
	"github.com/agentlog/agentlog/runtime"
)

const (
	answersHeader = "# A model's answers, kept for replaytest.Expect. " + refreshVariable + "=1 go test writes this file."
	// maxAnswersSize bounds the file, which is held in memory.
	maxAnswersSize = 16 << 20
)

// answerFile is the answers of one test. Unlike drift.Answers it is made to be committed: it is sorted, can be read in
// a review, holds only what is judged, and is usable without the model that gave the answers.
type answerFile struct {
	path string

	mu     sync.Mutex
	groups map[partID]*answerGroup
}

// partID names a [part]. From is its first turn, or zero for a session's first part.
type partID struct {
	Session string `yaml:"session"`
	From    int    `yaml:"from_turn,omitempty"`
}

// askedWith is what all the questions about a part have in common. Prompt and Tools are digests.
type askedWith struct {
	Model    string `yaml:"model"`
	Settings string `yaml:"settings,omitempty"`
	Prompt   string `yaml:"prompt"`
	Tools    string `yaml:"tools"`
}

// changesTo words what differs today, and is empty if nothing does.
func (was askedWith) changesTo(now askedWith) string {
	var changes []string
	if was.Model != now.Model {
		changes = append(changes, fmt.Sprintf("the model has changed, from %s to %s", was.Model, now.Model))
	}
	if was.Settings != now.Settings {
		changes = append(changes, fmt.Sprintf("the settings have changed, from %s to %s", cmp.Or(was.Settings, "none"), cmp.Or(now.Settings, "none")))
	}
	if was.Prompt != now.Prompt {
		changes = append(changes, "the prompt has changed")
	}
	if was.Tools != now.Tools {
		changes = append(changes, "the tools have changed")
	}
	return strings.Join(changes, "; ")
}

// answerGroup is the answers about one part.
type answerGroup struct {
	askedWith
	answers map[answerKey]answer
	used    map[answerKey]bool
}

func newAnswerGroup(asked askedWith) *answerGroup {
	return &answerGroup{askedWith: asked, answers: map[answerKey]answer{}, used: map[answerKey]bool{}}
}

// storedGroup is an [answerGroup] as the file has it.
type storedGroup struct {
	Part    partID    `yaml:",inline"`
	Asked   askedWith `yaml:",inline"`
	Answers []answer  `yaml:"answers"`
}

// answerKey names a question. Context is a digest of the conversation.
type answerKey struct {
	Run     bool   `yaml:"free_run,omitempty"`
	Turn    int    `yaml:"turn"`
	Sample  int    `yaml:"sample"`
	Context string `yaml:"context"`
}

type answer struct {
	Key    answerKey       `yaml:",inline"`
	Text   storedText      `yaml:"text,omitempty"`
	Calls  []storedCall    `yaml:"calls,omitempty"`
	Finish eventlog.Finish `yaml:"finish,omitempty"`
	// Empty tells a reply that had neither a text nor a call from one whose text is not kept.
	Empty bool         `yaml:"empty,omitempty"`
	Usage *storedUsage `yaml:"usage,omitempty,flow"`
}

type storedUsage struct {
	Input        int64 `yaml:"input"`
	Output       int64 `yaml:"output"`
	CacheRead    int64 `yaml:"cache_read,omitempty"`
	CacheWrite   int64 `yaml:"cache_write,omitempty"`
	CacheWrite1h int64 `yaml:"cache_write_1h,omitempty"`
}

type storedCall struct {
	Tool storedText `yaml:"tool"`
	Args storedText `yaml:"args"`
}

// answerOf keeps a reply's calls. A free run goes on from the reply, so it also needs the text, and the usage for its budgets.
func answerOf(key answerKey, reply runtime.Reply, free bool) answer {
	a := answer{Key: key, Finish: reply.Finish}
	a.Empty = len(reply.Content.Calls()) == 0 && strings.TrimSpace(reply.Content.Text()) == ""
	for _, b := range reply.Content {
		if b.Call != nil {
			a.Calls = append(a.Calls, storedCall{storedText(b.Call.Tool), storedText(b.Call.Args)})
		}
		if free {
			a.Text, a.Usage = a.Text+storedText(b.Text), (*storedUsage)(reply.Usage)
		}
	}
	return a
}

func (a *answer) reply() runtime.Reply {
	reply := runtime.Reply{Content: eventlog.Text(string(a.Text)), Finish: a.Finish, Usage: (*eventlog.Usage)(a.Usage)}
	if !a.Key.Run && !a.Empty {
		reply.Content = eventlog.Text(unkeptText)
	}
	for _, call := range a.Calls {
		reply.Content = append(reply.Content, eventlog.Block{Call: &eventlog.ToolCall{Tool: string(call.Tool), Args: string(call.Args)}})
	}
	return reply
}

// unkeptText stands for the text of a step's reply, which no expectation reads. Without it, the reply would seem empty.
const unkeptText = "(not kept)"

// answersPath has the test's name, since a refresh drops whatever that test does not use.
func answersPath(sessions, test string) string { return beside(sessions, test, ".answers.yaml") }

// filesInUse has the absolute path of each file of answers whose test is still running.
var filesInUse sync.Map

// openAnswerFile reads the file, if there is one, and reserves it until the test ends.
func openAnswerFile(tb testing.TB, path string) (*answerFile, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if _, taken := filesInUse.LoadOrStore(absolute, true); taken {
		return nil, fmt.Errorf("%s is used by another call of Expect, whose answers a refresh would drop; give each a subtest or a File of its own", path)
	}
	tb.Cleanup(func() { filesInUse.Delete(absolute) })
	stored, err := readAnswers(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s cannot be read, and is left as it is. Restore it, or remove it and refresh: %w", path, err)
	}
	f := &answerFile{path: path, groups: map[partID]*answerGroup{}}
	for _, s := range stored {
		f.groups[s.Part] = newAnswerGroup(s.Asked)
		for _, a := range s.Answers {
			f.groups[s.Part].answers[a.Key] = a
		}
	}
	return f, nil
}

func readAnswers(path string) ([]storedGroup, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	switch text, err := io.ReadAll(io.LimitReader(file, maxAnswersSize+1)); {
	case err != nil:
		return nil, err
	case len(text) > maxAnswersSize || !strings.HasPrefix(string(text), answersHeader):
		return nil, fmt.Errorf("it is not a file of answers of at most %d MiB", maxAnswersSize>>20)
	default:
		return decode[storedGroup](text)
	}
}

// write replaces the file in one step. The same answers give the same bytes, in whatever order they came.
func (f *answerFile) write() error {
	var stored []storedGroup
	order := map[bool]int{true: 1}
	for id, group := range f.groups {
		stored = append(stored, storedGroup{id, group.askedWith, slices.SortedFunc(maps.Values(group.answers), func(x, y answer) int {
			a, b := x.Key, y.Key
			return cmp.Or(order[a.Run]-order[b.Run], a.Sample-b.Sample, a.Turn-b.Turn, strings.Compare(a.Context, b.Context))
		})})
	}
	slices.SortFunc(stored, func(a, b storedGroup) int {
		return cmp.Or(strings.Compare(a.Part.Session, b.Part.Session), a.Part.From-b.Part.From)
	})
	text, err := encodeExactly(stored)
	if text = append([]byte(answersHeader+"\n"), text...); err == nil && len(text) > maxAnswersSize {
		err = fmt.Errorf("it would be over %d MiB; divide the sessions among several tests", maxAnswersSize>>20)
	}
	if err == nil {
		err = atomicfile.Write(f.path, text)
	}
	if err != nil {
		return fmt.Errorf("%s was not written: %w", f.path, err)
	}
	return nil
}

// unused counts the answers that the latest replay of their part did not ask for.
func (f *answerFile) unused() (n int) {
	for _, group := range f.groups {
		n += len(group.answers) - len(group.used)
	}
	return n
}

func (f *answerFile) dropUnused() error {
	if f.unused() == 0 {
		return nil
	}
	for id, group := range f.groups {
		if maps.DeleteFunc(group.answers, func(key answerKey, _ answer) bool { return !group.used[key] }); len(group.answers) == 0 {
			delete(f.groups, id)
		}
	}
	if len(f.groups) == 0 {
		return os.Remove(f.path)
	}
	return f.write()
}
