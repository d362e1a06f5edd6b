package upkeep

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/atomicfile"
)

// ErrNotHeads means that a file is something other than what [WriteHeads] writes.
var ErrNotHeads = errors.New("not a file of heads")

// maxHeadsFile has room for several million sessions.
const maxHeadsFile = 1 << 30

// headsFile is a subset of what agentlog verify prints as JSON, so that output is a valid file of heads too.
type headsFile struct {
	Sessions []keptHead `json:"sessions"`
}

type keptHead struct {
	ID string `json:"id"`
	eventlog.Head
}

// ReadHeads reads what [WriteHeads] wrote.
func ReadHeads(path string) ([]eventlog.Stream, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var kept headsFile
	if err = json.UnmarshalRead(io.LimitReader(file, maxHeadsFile), &kept); err == nil && kept.Sessions == nil {
		err = errors.New(`it has no "sessions"`)
	}
	heads := make([]eventlog.Stream, len(kept.Sessions))
	for i := 0; i < len(heads) && err == nil; i++ {
		h := kept.Sessions[i]
		if heads[i] = (eventlog.Stream{Session: h.ID, Head: h.Head}); eventlog.CheckSessionID(h.ID) != nil || h.Seq == 0 || h.Hash == (eventlog.Hash{}) {
			err = fmt.Errorf(`entry %d lacks an "id", a "seq" or a "hash"`, i+1)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s is %w: %w", path, ErrNotHeads, err)
	}
	return heads, nil
}

// WriteHeads stores heads as JSON, whole or not at all. It replaces a file only if that is one of heads too: see
// [ErrNotHeads].
func WriteHeads(path string, heads []eventlog.Stream) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is %w: it is not a regular file, so it is not replaced", path, ErrNotHeads)
	}
	if _, err := ReadHeads(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w; so it is not replaced", err)
	}
	var kept headsFile
	for _, stream := range heads {
		kept.Sessions = append(kept.Sessions, keptHead{stream.Session, stream.Head})
	}
	temp, err := atomicfile.Create(path)
	if err != nil {
		return err
	}
	defer temp.Discard()
	if err := json.MarshalWrite(temp, kept, jsontext.WithIndent("  ")); err != nil {
		return err
	}
	return temp.Replace()
}
