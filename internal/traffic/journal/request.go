package journal

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/clients"
	"github.com/agentlog/agentlog/internal/credential"
	"github.com/agentlog/agentlog/internal/jsonscan"
	"github.com/agentlog/agentlog/internal/pricing"
	"github.com/agentlog/agentlog/internal/traffic"
	"github.com/agentlog/agentlog/internal/tuning"
)

// maxBody bounds a request or a reply. It leaves an event room for the text in both of the ways in which that is stored.
const maxBody = eventlog.MaxEventSize / 2

// request is a request that has been read and masked.
type request struct {
	reader
	api traffic.API
	// name is the client's own for the conversation, and startedBy that of the subagent which started this one.
	name      name
	startedBy string
	labels    map[string]string
	at        eventlog.Time
	body      document

	setup    eventlog.Setup
	messages []*item // without the leading ones that are part of the prompt
	// agent is equal for requests that seem to be from the same agent.
	agent key
	// side is set if a known client makes the request for its own ends, such as a title or a summary.
	side bool
	// previous and stored name the response or the conversation whose history the provider puts before the messages.
	previous, stored string
	task             string // Codex's id for the user's turn
}

// name is what a client calls a conversation. A subagent has the session of its root.
type name struct{ session, subagent string }

func (n name) key() key { return keyOf(n.session).then(keyOf(n.subagent)) }

// forms says how the members of each API's requests are read.
var forms = map[traffic.API]map[string]form{
	traffic.Messages:  {"system": asPrompt, "tools": asTool, "messages": asMessage},
	traffic.Chat:      {"tools": asTool, "functions": asTool, "messages": asMessage},
	traffic.Responses: {"instructions": asPrompt, "tools": asTool, "input": asItem},
}

// scanObject indexes a body, which must be one JSON object.
func scanObject(body []byte) (jsonscan.Value, error) {
	if len(body) > maxBody {
		return jsonscan.Value{}, fmt.Errorf("its %d MiB are %w: the limit is %d MiB", len(body)>>20, eventlog.ErrTooLarge, maxBody>>20)
	}
	root, err := jsonscan.Parse(body)
	if err != nil || len(root.Raw()) != len(bytes.TrimSpace(body)) {
		return root, errors.New("it is not valid JSON")
	} else if root.Kind() != '{' {
		return root, errors.New("it is not a JSON object")
	}
	return root, nil
}

// readBody makes a document of an object, with read making the item of each value.
func (r reader) readBody(root jsonscan.Value, read func(with reader, name string, v jsonscan.Value) (*item, error)) (d document, _ error) {
	for name, v := range root.Members() {
		m := member{name: r.mask(string(name)), list: v.Kind() == '['}
		elements := []jsonscan.Value{v}
		if m.list {
			elements = slices.Collect(v.Elements())
		}
		switch {
		case d.find(m.name) >= 0:
			return nil, fmt.Errorf("it has the member %.40q twice", m.name)
		case len(d) == maxMembers || len(elements) > maxElements:
			return nil, fmt.Errorf("it is %w: it has too many members or elements", eventlog.ErrTooLarge)
		}
		m.values = make([]value, len(elements))
		with := r.inMember(root, string(name))
		for i, element := range elements {
			it, err := read(with, m.name, element)
			if err != nil {
				return nil, fmt.Errorf("at /%s/%d: %w", m.name, i, err)
			}
			m.values[i] = it.value
		}
		d = append(d, m)
	}
	return d, nil
}

func (r reader) mask(text string) string {
	return credential.MaskShapes(r.secrets.Replace(text, eventlog.Masked), eventlog.Masked)
}

func readRequest(from traffic.Request, root jsonscan.Value, with reader) (_ *request, err error) {
	switch {
	case forms[from.API] == nil:
		return nil, fmt.Errorf("the API %q is not known", from.API)
	case from.API != traffic.Responses && root.Member("messages").Kind() != '[':
		return nil, errors.New("it has no list of messages")
	}
	with.client = clientOf(root)
	r := &request{reader: with, api: from.API, at: from.At}
	if from.Session != "" {
		r.name, r.startedBy = name{r.mask(from.Session), r.mask(from.Subagent)}, r.mask(from.Parent)
	}
	if r.api == traffic.Responses {
		stored := root.Member("conversation")
		r.previous, r.stored = root.Member("previous_response_id").Text(), cmp.Or(stored.Text(), stored.Member("id").Text())
		r.task = codexTask(root)
	}
	var prompt []block
	r.body, err = r.readBody(root, func(with reader, name string, v jsonscan.Value) (*item, error) {
		as := forms[r.api][name]
		if v.Kind() == 'n' {
			as = asData
		}
		it, err := with.cached(v, as)
		switch {
		case err != nil:
		case as == asPrompt:
			prompt = append(prompt, it.blocks...)
		case it.tools != nil:
			r.addTools(it.tools)
		case it.reference != "":
			r.messages = append(r.messages, cmp.Or(r.cache.get(referenceKey(it.reference)), it))
		case it.role != "":
			r.messages = append(r.messages, it)
		}
		return it, err
	})
	r.setUp(root, prompt, from.Provider)
	return r, err
}

// addTools leaves out a tool whose name is taken, as it may be by one in another namespace.
func (r *request) addTools(tools []eventlog.ToolDef) {
	for _, tool := range tools {
		if !slices.ContainsFunc(r.setup.Tools, func(has eventlog.ToolDef) bool { return has.Name == tool.Name }) {
			r.setup.Tools = append(r.setup.Tools, tool)
		}
	}
}

// clientOf recognises Claude Code and Codex by how they name themselves to the provider.
func clientOf(root jsonscan.Value) string {
	if system := root.Member("system"); system.Kind() == '[' {
		for first := range system.Elements() {
			if text := first.Member("text"); len(text.Raw()) < 1000 && (clients.IsClaudeBilling(text.Text()) || strings.HasPrefix(text.Text(), "You are Claude Code")) {
				return clients.ClaudeCode
			}
			break
		}
	}
	if about := root.Member("client_metadata"); about.Kind() == '{' {
		for name := range about.Members() {
			if bytes.HasPrefix(name, []byte("x-codex-")) {
				return clients.Codex
			}
		}
	}
	return ""
}

func codexTask(root jsonscan.Value) string {
	about := root.Member("client_metadata")
	turn, _ := jsonscan.Parse([]byte(about.Member("x-codex-turn-metadata").Text())) // The zero value has no members.
	return cmp.Or(about.Member("turn_id").Text(), turn.Member("turn_id").Text())
}

// setUp fills in the setup, given the prompt that is apart from the messages.
func (r *request) setUp(root jsonscan.Value, prompt []block, provider eventlog.Provider) {
	prompt = slices.DeleteFunc(prompt, func(b block) bool { return clients.IsClaudeBilling(b.Text) })
	if len(prompt) == 0 {
		for len(r.messages) > 0 && r.messages[0].role == eventlog.RoleSystem {
			prompt, r.messages = append(prompt, r.messages[0].blocks...), r.messages[1:]
		}
	}
	s := &r.setup
	s.Model, s.Prompt, s.Provider = r.mask(root.Member("model").Text()), contentOf(prompt).Text(), provider
	s.Settings = r.settingsOf(root)
	if listing := pricing.LookUp(s.Model); listing != nil {
		s.Listings = []eventlog.Listing{*listing}
	}
	if path := r.folder(); path != "" {
		s.Folder = &eventlog.Folder{Path: path}
	}
	r.side = r.client != "" && len(s.Tools) == 0 || r.endsWithClaudeTask() || r.isQuotaCheck()
	for _, tool := range s.Tools {
		r.agent = r.agent.then(keyOf(tool.Name))
	}
	if r.client == "" || len(s.Tools) == 0 { // A known client changes its prompt and its model as it goes.
		r.agent = r.agent.then(keyOf(s.Model)).then(keyOfBlocks(prompt))
	}
}

// folder returns the working folder that a known client has told its model of, or "".
func (r *request) folder() (path string) {
	read := map[string]func(string) string{clients.ClaudeCode: clients.ClaudeFolder, clients.Codex: clients.CodexFolder}[r.client]
	if read == nil {
		return ""
	}
	if path = read(r.setup.Prompt); path != "" {
		return path
	}
	for _, it := range r.messages {
		told := it.added
		if it.role == eventlog.RoleSystem {
			told = it.blocks
		}
		for _, b := range told {
			if path = read(b.Text); path != "" {
				return path
			}
		}
	}
	return ""
}

// settingsOf reads the settings under the names of all three APIs, which never conflict.
func (r reader) settingsOf(root jsonscan.Value) (s eventlog.Settings) {
	number := func(v jsonscan.Value) string {
		if v.Kind() != '0' {
			return ""
		}
		return string(v.Raw())
	}
	count := func(v jsonscan.Value) int {
		n, _ := strconv.ParseUint(number(v), 10, 31) // What is no count is left unset.
		return int(n)
	}
	s.Temperature, s.TopP = eventlog.Decimal(number(root.Member("temperature"))), eventlog.Decimal(number(root.Member("top_p")))
	s.MaxTokens = cmp.Or(count(root.Member("max_tokens")), count(root.Member("max_completion_tokens")), count(root.Member("max_output_tokens")))
	s.ThinkingBudget = count(root.Member("thinking").Member("budget_tokens"))
	s.Effort = r.mask(cmp.Or(root.Member("reasoning_effort").Text(),
		root.Member("reasoning").Member("effort").Text(), root.Member("output_config").Member("effort").Text()))
	choice := root.Member("tool_choice")
	s.ToolChoice = tuning.Choice(r.mask(cmp.Or(choice.Text(), choice.Member("name").Text(), choice.Member("mode").Text(),
		choice.Member("function").Member("name").Text(), choice.Member("type").Text())))
	stop := cmp.Or(root.Member("stop_sequences"), root.Member("stop"))
	stops := []jsonscan.Value{stop}
	if stop.Kind() == '[' {
		stops = slices.Collect(stop.Elements())
	}
	for _, v := range stops {
		if text := v.Text(); text != "" {
			s.Stop = tuning.AddStop(s.Stop, r.mask(text))
		}
	}
	return s
}

// isChained reports whether the provider holds the start of the history.
func (r *request) isChained() bool { return r.previous != "" || r.stored != "" }

// endsWithClaudeTask reports whether the last message asks for something that Claude Code needs itself.
func (r *request) endsWithClaudeTask() bool {
	if r.client != clients.ClaudeCode || len(r.messages) == 0 {
		return false
	}
	last := r.messages[len(r.messages)-1]
	return slices.ContainsFunc(slices.Concat(last.added, last.blocks), func(b block) bool { return clients.IsClaudeTask(b.Text) })
}

// isQuotaCheck recognises the request with which Claude Code learns its rate limits, in which it need not name itself.
func (r *request) isQuotaCheck() bool {
	return r.name.session != "" && r.setup.Settings.MaxTokens == 1 && len(r.messages) == 1 && contentOf(r.messages[0].blocks).Text() == "quota"
}

// goal returns the last message that another agent wrote to one of Codex's subagents, to which no user speaks. It is
// empty for any other request, whose goal is the user's first message.
func (r *request) goal() string {
	if r.name.subagent == "" {
		return ""
	}
	for _, it := range slices.Backward(r.messages) {
		if it.fromAgent {
			return strings.TrimSpace(contentOf(it.added).Text())
		}
	}
	return ""
}
