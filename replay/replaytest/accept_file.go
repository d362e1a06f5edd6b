package replaytest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"reflect"

	"go.yaml.in/yaml/v3"

	"github.com/agentlog/agentlog/internal/private"
	"github.com/agentlog/agentlog/replay"
)

// acceptedPath has the agent's name, since several agents may keep their sessions in one place.
func acceptedPath(sessions, agent string) string { return beside(sessions, agent, ".accepted.yaml") }

// beside names a file in a folder of sessions, or next to a single file of them.
func beside(sessions, owner, extension string) string {
	name := url.QueryEscape(owner) + extension
	if info, err := os.Stat(sessions); err == nil && info.IsDir() {
		return filepath.Join(sessions, name)
	}
	return sessions + "." + name
}

// storedEntry is an [entry] as the file has it.
type storedEntry struct {
	Verdict  replay.Verdict `yaml:"verdict"`
	At       storedText     `yaml:"at"`
	Was      storedText     `yaml:"recorded,omitempty"`
	Now      storedText     `yaml:"today,omitempty"`
	Why      storedText     `yaml:"why,omitempty"`
	Sessions []string       `yaml:"sessions"`
}

// storedText is quoted if it would not come back otherwise, as lines that begin with a tab do not.
type storedText string

func (t storedText) MarshalYAML() (any, error) {
	if _, err := encodeExactly([]struct{ Text string }{{string(t)}}); err == nil {
		return string(t), nil
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: string(t)}, nil
}

func readAccepted(path string) (accepted entries, err error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	stored, err := decode[storedEntry](text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	for _, e := range stored {
		accepted = append(accepted, entry{difference{e.Verdict, string(e.At), string(e.Was), string(e.Now), string(e.Why)}, e.Sessions})
	}
	return accepted, nil
}

func writeAccepted(path string, accepted entries) error {
	if len(accepted) == 0 {
		return os.Remove(path)
	}
	stored := make([]storedEntry, len(accepted))
	for i, e := range accepted {
		d := e.Difference
		stored[i] = storedEntry{d.Verdict, storedText(d.At), storedText(d.Was), storedText(d.Now), storedText(d.Why), e.Sessions}
	}
	text, err := encodeExactly(stored)
	if err != nil {
		return fmt.Errorf("%s was not written: %w", path, err)
	}
	return private.WriteFile(path, append([]byte(acceptedHeader), text...))
}

func decode[T any](text []byte) (list []T, err error) {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(&list); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return list, nil
}

// encodeExactly fails unless its text reads back as the list.
func encodeExactly[T any](list []T) ([]byte, error) {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(list), encoder.Close()); err != nil {
		return nil, err
	}
	if back, err := decode[T](text.Bytes()); err != nil || !reflect.DeepEqual(back, list) {
		return nil, errors.Join(errors.New("it would not read back the same"), err)
	}
	return text.Bytes(), nil
}
