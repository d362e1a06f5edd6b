package team

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// The files by which a team hands its work on.
const (
	listFile     = "feature_list.json"
	progressFile = "agentlog-progress.txt"
	initFile     = "init.sh"
	// notesFile is where other harnesses keep their progress. It is read, and never written.
	notesFile = "claude-progress.txt"
)

const (
	maxRecordSize = 4 << 20
	maxNotes      = 32 << 10

	goalPrefix    = "Digest of the goal: "
	sessionPrefix = "Session: "
	smokePrefix   = "Smoke check: "
	emptyInit     = "#!/usr/bin/env bash\n# Makes the workspace ready to work in, and returns. Start any server in the background.\nset -e\n"
)

// records are the two files that are projections of the log.
type records struct{ list, progress string }

func (r records) digest() string {
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(r.list+"\x00"+r.progress)))
}

// line returns the rest of the progress file's line that begins with lead.
func (r records) line(lead string) string {
	_, rest, _ := strings.Cut(strings.ToValidUTF8(r.progress, ""), "\n"+lead)
	line, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(line)
}

func (b *board) records() records { return records{b.listText(), b.progressText()} }

func (b *board) progressText() string {
	var p page
	p.line("agentlog writes this file and %s from its log, and overwrites any change to them.\n", listFile)
	p.line("Goal: %s", b.goalLine())
	for _, ask := range b.userMessages[1:] {
		p.line("Also asked: %s", oneLine(ask, maxLine))
	}
	if b.smokeCommand != "" {
		p.line("%s%s", smokePrefix, b.smokeCommand)
	}
	p.line("%s%s\n%s%s\n", goalPrefix, b.goalDigest(), sessionPrefix, b.state.Session())
	for _, it := range b.features {
		p.line("%s", standing(it, maxLine))
		if it.Evaluator != "" {
			p.line("   Check: %s", oneLine(it.Check, maxLine))
			p.line("   Verdict of %s%s: %s", it.Evaluator, prefixed(", after ", sprintsSoFar(it)), oneLine(it.Feedback, 4*maxLine))
		}
	}
	p.section("Set aside:", bullets(b.setAsideRefs))
	return p.String()
}

func sprintsSoFar(it *item) string {
	switch it.Sprints {
	case 0:
		return ""
	case 1:
		return "1 sprint"
	}
	return fmt.Sprint(it.Sprints, " sprints")
}

func standing(it *item, runes int) string {
	state := "to do"
	switch {
	case it.Verified:
		state = "passes"
	case it.Passes || it.awaitsVerdict:
		state = "to be checked"
	case it.Evaluator != "":
		state = "fails"
	}
	return fmt.Sprintf("%d. [%s] %s", it.Number, state, oneLine(it.Description, runes))
}

// earlier is what the workspace says of work that was done before this session.
type earlier struct {
	List  jsontext.Value `json:"list,omitzero"`
	Goal  string         `json:"goal,omitzero"`
	Smoke string         `json:"smoke,omitzero"`
	Notes string         `json:"notes,omitzero"`
}

func readRecords(dir string) (r records, err error) {
	list, listErr := readText(dir, listFile)
	progress, progressErr := readText(dir, progressFile)
	return records{list, progress}, cmp.Or(listErr, progressErr)
}

func readEarlier(dir string, r records) (e *earlier, err error) {
	e = &earlier{Goal: r.line(goalPrefix), Smoke: r.line(smokePrefix)}
	if e.List, err = parseList([]byte(r.list)); err != nil {
		return nil, fmt.Errorf("%s cannot be taken up: %w", listFile, err)
	}
	notes, err := readText(dir, notesFile)
	if len(notes) > maxNotes { // whole lines, so that no secret is cut before it is masked
		head, tail := notes[:maxNotes/2], notes[len(notes)-maxNotes/2:]
		_, tail, _ = strings.Cut(tail, "\n")
		notes = head[:strings.LastIndex(head, "\n")+1] + "[...]\n" + tail
	}
	e.Notes = strings.ToValidUTF8(strings.ReplaceAll(notes, "\x00", ""), "")
	return e, err
}

// readText follows no link out of the folder, and takes a file that is not there for an empty one.
func readText(dir, name string) (string, error) {
	info, err := os.Stat(filepath.Join(dir, name))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", nil
	case err != nil:
		return "", err
	case !info.Mode().IsRegular() || info.Size() > maxRecordSize:
		return "", fmt.Errorf("%s must be a file of at most %d MiB", name, maxRecordSize>>20)
	}
	f, err := os.OpenInRoot(dir, name)
	if err != nil {
		return "", err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxRecordSize))
	return string(text), err
}
