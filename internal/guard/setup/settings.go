package setup

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/internal/canonical"
	"github.com/agentlog/agentlog/internal/clients"
)

// maxSettings is far above the size of any settings file.
const maxSettings = 8 << 20

const byteOrderMark = "\uFEFF"

// settings is a file with hooks. Under "hooks", each event has a list of groups, and each group a list "hooks" of
// handlers.
type settings struct {
	document
	// mark is the byte order mark with which the file begins, if it has one.
	mark string
}

// readFile returns the content of a regular file of a bounded size.
func readFile(path string) ([]byte, error) {
	if info, err := os.Stat(path); err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxSettings+1))
	if len(data) > maxSettings {
		return nil, fmt.Errorf("%s is larger than %d MiB", path, maxSettings>>20)
	}
	return data, err
}

// parseSettings refuses what the client itself would not read, since a hook in such a file would never run.
func parseSettings(client string, data []byte) (*settings, error) {
	text, marked := bytes.CutPrefix(data, []byte(byteOrderMark))
	switch {
	case bytes.IndexByte(data, 0) >= 0:
		return nil, errors.New("it is not UTF-8 text, and may be UTF-16; save it as UTF-8")
	case marked && client == clients.Codex:
		return nil, errors.New("it begins with a byte order mark, which Codex does not read; save it without one")
	case len(bytes.TrimSpace(text)) == 0:
		text = []byte("{}\n")
	}
	root, err := parseJSON(text)
	if err != nil {
		return nil, fmt.Errorf("it is not valid JSON, which has no comments and no comma before a closing bracket: %w", err)
	}
	s := &settings{document: document{text, root}}
	if marked {
		s.mark = byteOrderMark
	}
	if root.kind != '{' {
		return nil, errors.New("it is not a JSON object")
	}
	hooks := root.member("hooks")
	if hooks != nil && hooks.kind != '{' {
		return nil, errors.New(`"hooks" is not an object`)
	}
	for _, event := range events[client] {
		if groups := hooks.member(event); groups != nil && groups.kind != '[' {
			return nil, fmt.Errorf(`"hooks.%s" is not a list`, event)
		}
	}
	return s, nil
}

func (s *settings) bytes() []byte { return append([]byte(s.mark), s.text...) }

// placed is one of the guard's handlers, with the nodes around it.
type placed struct {
	Hook
	event, group, handler *node
}

// narrowed reports whether the handler's group has a matcher, which keeps it from seeing every call.
func (s *settings) narrowed(p placed) bool {
	return !slices.Contains([]string{"", `""`, `"*"`}, string(s.source(p.group.member("matcher"))))
}

// ours lists the guard's handlers.
func (s *settings) ours() (found []placed) {
	for _, event := range s.root.member("hooks").list('{') {
		for _, group := range event.list('[') {
			for _, handler := range group.member("hooks").list('[') {
				if h, ok := parseHook(s.source(handler)); ok {
					found = append(found, placed{h, event, group, handler})
				}
			}
		}
	}
	return found
}

// install gives each of the client's events exactly one handler for the hook. One that is there keeps its place, and a
// new one comes last, because Codex knows the hooks that it trusts by their places.
func (s *settings) install(client string, h Hook) error {
	err := s.removeWhere(func(all []placed, i int) bool {
		repeated := slices.ContainsFunc(all[:i], func(p placed) bool { return p.event == all[i].event })
		return repeated || s.narrowed(all[i]) || !slices.Contains(events[client], all[i].event.name)
	})
	if err != nil {
		return err
	}
	for _, event := range events[client] {
		entry, err := h.handlerFor(client, event)
		if err != nil {
			return err
		}
		if err := s.put(event, entry); err != nil {
			return err
		}
	}
	return nil
}

// put makes entry the guard's handler for an event.
func (s *settings) put(event string, entry jsontext.Value) error {
	for _, p := range s.ours() {
		if p.event.name != event {
			continue
		}
		if canonical.JSON(string(s.source(p.handler))) == canonical.JSON(string(entry)) {
			return nil
		}
		return s.replace(p.handler, entry)
	}
	hooks, group := s.root.member("hooks"), `{"hooks":[`+string(entry)+`]}`
	switch {
	case hooks == nil:
		return s.add(s.root, "hooks", jsontext.Value(`{"`+event+`":[`+group+`]}`))
	case hooks.member(event) == nil:
		return s.add(hooks, event, jsontext.Value("["+group+"]"))
	}
	return s.add(hooks.member(event), "", jsontext.Value(group))
}

// uninstall removes all of the guard's handlers.
func (s *settings) uninstall() error { return s.removeWhere(func([]placed, int) bool { return true }) }

// removeWhere removes some of the guard's handlers, along with the groups, events and "hooks" that are left empty.
func (s *settings) removeWhere(unwanted func(all []placed, i int) bool) error {
	for kept := 0; ; {
		all := s.ours()
		for kept < len(all) && !unwanted(all, kept) {
			kept++
		}
		if kept == len(all) {
			return nil
		}
		p, hooks := all[kept], s.root.member("hooks")
		from, item := s.root, hooks
		switch handlers := p.group.member("hooks"); {
		case len(handlers.items) > 1:
			from, item = handlers, p.handler
		case len(p.event.items) > 1:
			from, item = p.event, p.group
		case len(hooks.items) > 1:
			from, item = hooks, p.event
		}
		if err := s.remove(from, item); err != nil {
			return err
		}
	}
}
