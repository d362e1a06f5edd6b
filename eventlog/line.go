package eventlog

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/internal/storage"
	"github.com/agentlog/agentlog/internal/storage/pack"
)

// Line is a record with the id of its session. Its JSON form is the export format: "session", "seq" and
// "hash", then the event's own fields. The form is made from the stored bytes and turns back into the
// same bytes, so an export keeps its hashes, and kinds and fields that this release does not know.
type Line struct {
	Session string
	Record  Record
}

type linePlace struct {
	Session string `json:"session"`
	Head
}

// MarshalJSON implements json.Marshaler.
func (l Line) MarshalJSON() ([]byte, error) {
	event, err := pack.ToJSON(l.Record.Data)
	if err != nil {
		return nil, storage.Damaged("event %d: %w", l.Record.Seq, err)
	}
	fields, isObject := bytes.CutPrefix(event, []byte(`{"`))
	if !isObject {
		return nil, storage.Damaged("event %d has no fields", l.Record.Seq)
	}
	line, err := json.Marshal(linePlace{l.Session, l.Record.Head})
	if err != nil {
		return nil, err
	}
	return append(append(line[:len(line)-1], `,"`...), fields...), nil
}

// UnmarshalJSON implements json.Unmarshaler. It does not check the hash; [CheckChain] does.
func (l *Line) UnmarshalJSON(text []byte) error {
	if jsontext.Value(text).Kind() != '{' {
		return errors.New("an exported event is a JSON object")
	}
	var place linePlace
	if err := json.Unmarshal(text, &place); err != nil {
		return err
	}
	if err := CheckSessionID(place.Session); err != nil {
		return err
	}
	data, err := pack.FromJSON(text, "session", "seq", "hash")
	if err != nil {
		return fmt.Errorf("event %d: %w", place.Seq, err)
	}
	*l = Line{place.Session, Record{place.Head, data}}
	return nil
}
