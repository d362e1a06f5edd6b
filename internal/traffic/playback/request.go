package playback

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/internal/traffic"
	"github.com/agentlog/agentlog/internal/wire"
)

// author says who wrote a text, which decides what may change in it.
type author int

const (
	byProgram author = iota // a system prompt, a tool's definition, a setting, or what a client wraps around a message
	byUser
	byModel
	byTool
)

// unseenFields are the fields of a request that have no bearing on what the model says.
var unseenFields = []string{
	"cache_control", "client_metadata", "metadata", "prompt_cache_key", "prompt_cache_retention", "safety_identifier",
	"stream", "stream_options", "user",
}

// request is a request in the form in which it is compared.
type request struct {
	api     traffic.API
	session string
	// settings are all the fields but the messages, by name.
	settings map[string][]*part
	messages []*part
	// model and previous are the fields model and previous_response_id.
	model, previous string
	// fresh are the parts that no earlier request had.
	fresh []partKey
	// since and at bound the time during which the program can have read the clock for this request.
	since, at time.Time
}

// part is a message or a setting, or one entry of a setting that is a list. The requests that have the same part share
// it, and it is taken apart only when it is first compared.
type part struct {
	partKey
	rules *rules
	units []unit
}

type partKey struct {
	field, json string
	// folder is the working folder that the request names, if any.
	folder string
}

// unit is a piece of a part that keeps its order. Each result of a tool is a unit, because results may change places.
type unit struct {
	// call is the id of the call, if the unit is a result.
	call   string
	leaves []*leaf
	// ignored are the values of the fields that the user has named.
	ignored []string
}

// leaf is a string or another simple value, at a path within its unit.
type leaf struct {
	path string
	// key is the name of the field that has the value, unless it is the text of a message.
	key, text string
	author    author
	// isID is set for the id of a call or of a reply.
	isID bool
	part *part
	// scanned is set by [leaf.scan].
	scanned *scanned
}

// workingFolder finds the folder in the way that Claude Code or Codex states it, in the JSON text of a request.
var workingFolder = regexp.MustCompile(`^(?:orking directory: |cwd(?:>|\\u003e))(/[^\s"<\\]+)`)

func folderIn(body string) string {
	for _, label := range []string{"orking directory: /", "cwd>/", `cwd\u003e/`} {
		if at := strings.Index(body, label); at >= 0 {
			if found := workingFolder.FindStringSubmatch(body[at:]); found != nil {
				return strings.TrimRight(found[1], "./,")
			}
		}
	}
	return ""
}

// parse splits a request into parts.
func (r *rules) parse(from traffic.Request) (*request, error) {
	fields, err := wire.Decode[map[string]jsontext.Value](from.Body)
	if err != nil {
		return nil, errors.New("the body of the request is not a JSON object")
	}
	req := &request{api: from.API, session: from.Session, settings: map[string][]*part{}, at: from.At.Time()}
	req.model, _ = wire.Decode[string](fields["model"])
	req.previous, _ = wire.Decode[string](fields["previous_response_id"])
	folder := folderIn(string(from.Body))
	for name, value := range fields {
		if slices.Contains(unseenFields, name) || r.ignoresField(name) {
			continue
		}
		entries, err := wire.Decode[[]jsontext.Value](value)
		if err != nil {
			entries = []jsontext.Value{value}
		}
		var parts []*part
		for _, entry := range entries {
			key := partKey{name, string(entry), folder}
			if r.parts[key] == nil {
				r.parts[key], req.fresh = &part{partKey: key, rules: r}, append(req.fresh, key)
			}
			parts = append(parts, r.parts[key])
		}
		if isConversation(name) {
			req.messages = append(req.messages, parts...)
		} else if len(parts) > 0 {
			req.settings[name] = parts
		}
	}
	return req, nil
}

// forget drops the parts of a request that was missed, so that a program which keeps missing does not fill the memory.
func (r *rules) forget(req *request) {
	for _, key := range req.fresh {
		delete(r.parts, key)
	}
}

func isConversation(field string) bool { return field == "messages" || field == "input" }

// name says which part of a request this is, given its index in its field.
func (p *part) name(index int) string {
	if !isConversation(p.field) {
		return p.field
	}
	name := "message " + strconv.Itoa(index+1)
	message, _ := decode(p.json)
	if fields, _ := message.(object); fields != nil {
		name += fmt.Sprintf(" (%.40s)", cmp.Or(asText(fields["role"]), asText(fields["type"])))
	}
	return name
}
