package team

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A feature list is a JSON array of objects, or an object that has such an array as "features". Another tool may have
// written it, so the team changes nothing in an entry except "passes".

// maxFeatures is low enough that the checks of all features fit in one reply.
const maxFeatures = 500

// entriesOf returns the entries of a feature list. A missing list counts as empty.
func entriesOf(list jsontext.Value) (entries []jsontext.Value, err error) {
	if len(list) == 0 {
		return nil, nil
	}
	var wrapped struct {
		Features *[]jsontext.Value `json:"features"`
	}
	switch list.Kind() {
	case '[':
		err = json.Unmarshal(list, &entries)
	case '{':
		if err = json.Unmarshal(list, &wrapped); wrapped.Features != nil {
			entries = *wrapped.Features
			break
		}
		fallthrough
	default:
		err = errors.New(`it must be an array of features, or an object with one as "features"`)
	}
	if len(entries) > maxFeatures {
		return nil, fmt.Errorf("it has %d features, and a team takes at most %d", len(entries), maxFeatures)
	}
	return entries, err
}

// texts is a list of texts, or just one.
type texts []string

func (t *texts) UnmarshalJSON(data []byte) error {
	var one string
	if json.Unmarshal(data, &one) == nil {
		*t = strings.FieldsFunc(one, func(r rune) bool { return r == '\n' })
		return nil
	}
	if json.Unmarshal(data, (*[]string)(t)) != nil {
		return errors.New("its criteria or steps must be texts")
	}
	return nil
}

func featureOf(entry jsontext.Value) (Feature, error) {
	var e struct {
		Name        string `json:"name"`
		Title       string `json:"title"`
		Description string `json:"description"`
		Criteria    texts  `json:"criteria"`
		Acceptance  texts  `json:"acceptance_criteria"`
		Steps       texts  `json:"steps"`
		Passes      *bool  `json:"passes"`
		Status      string `json:"status"`
	}
	if err := json.Unmarshal(entry, &e, json.MatchCaseInsensitiveNames(true)); err != nil {
		if wrong, ok := errors.AsType[*json.SemanticError](err); ok {
			return Feature{}, fmt.Errorf("%s has a value of the wrong type", cmp.Or(wrong.JSONPointer.LastToken(), "it"))
		}
		return Feature{}, err
	}
	name := cmp.Or(e.Title, e.Name)
	f := Feature{Description: cmp.Or(e.Description, name), Criteria: slices.Concat(e.Criteria, e.Acceptance, e.Steps)}
	if name != "" && e.Description != "" {
		f.Description = name + ": " + e.Description
	}
	f.Passes = *cmp.Or(e.Passes, new(slices.Contains([]string{"pass", "passed", "passing", "done", "complete", "completed"}, strings.ToLower(e.Status))))
	if strings.TrimSpace(f.Description) == "" {
		return f, errors.New("it has no description")
	}
	return f, nil
}

// parseList returns the list as it is to be recorded, or says where it is wrong.
func parseList(data []byte) (jsontext.Value, error) {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	if len(bytes.TrimSpace(data)) == 0 {
		return nil, nil
	}
	var list jsontext.Value
	if err := json.Unmarshal(data, &list); err != nil {
		if wrong, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			err = fmt.Errorf("line %d: it is not JSON in UTF-8: %w", 1+bytes.Count(data[:min(int(wrong.ByteOffset), len(data))], []byte("\n")), wrong.Err)
		}
		return nil, err
	}
	entries, err := entriesOf(list)
	for i, entry := range entries {
		if _, err := featureOf(entry); err != nil {
			return nil, fmt.Errorf("feature %d: %w", i+1, err)
		}
	}
	return list, err
}

func entryOf(number int, f Feature) jsontext.Value {
	entry, _ := json.Marshal(struct { // it is plain data from the log
		ID          int      `json:"id"`
		Description string   `json:"description"`
		Criteria    []string `json:"criteria"`
	}{number, f.Description, f.Criteria})
	return entry
}

// setMember sets a member of a valid JSON object, and keeps the order of the members.
func setMember(object jsontext.Value, name string, value jsontext.Value) jsontext.Value {
	var members []string
	dec, set := jsontext.NewDecoder(bytes.NewReader(object)), false
	for _, _ = dec.ReadToken(); dec.PeekKind() == '"'; {
		quoted, _ := dec.ReadValue()
		key := string(quoted)
		member, _ := dec.ReadValue()
		if plain, _ := jsontext.AppendUnquote(nil, key); strings.EqualFold(string(plain), name) {
			member, set = value, true
		}
		members = append(members, key+":"+string(member))
	}
	if !set {
		members = append(members, fmt.Sprintf("%q:%s", name, value))
	}
	return jsontext.Value("{" + strings.Join(members, ",") + "}")
}

func (b *board) listText() string {
	entries := make([]string, len(b.features))
	for i, it := range b.features {
		entries[i] = string(setMember(it.entry, "passes", fmt.Append(nil, it.Passes)))
	}
	list := jsontext.Value("[" + strings.Join(entries, ",") + "]")
	if b.list.Kind() == '{' {
		list = setMember(b.list, "features", list)
	}
	_ = list.Indent(jsontext.WithIndent("  ")) // its parts are valid
	return string(list) + "\n"
}
