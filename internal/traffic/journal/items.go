package journal

import (
	"cmp"
	"errors"
	"hash/maphash"
	"slices"
	"strings"
	"sync"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/chatmsg"
	"github.com/agentlog/agentlog/internal/clients"
	"github.com/agentlog/agentlog/internal/jsonscan"
	"github.com/agentlog/agentlog/internal/loose"
	"github.com/agentlog/agentlog/internal/spelling"
)

// item is one element of a body, such as a message or a tool, with what it means. It never changes once it is made.
type item struct {
	value
	tools []eventlog.ToolDef

	role    eventlog.Role // empty unless it is a message
	blocks  []block       // of a user's message, only what the person typed
	added   []block       // what the client added to a user's message
	results []block

	reference  string // the id of the item that this one stands for, which the provider has kept
	fromAgent  bool   // it is a message from one of Codex's agents to another
	hidesCalls bool   // it has a part of an unknown form, which may be a call
}

// block is a piece of content with a key for what it says. Reasoning has the zero key, since clients often drop it.
type block struct {
	eventlog.Block
	key key
}

func blockOf(b eventlog.Block) block {
	var k key
	switch {
	case b.Call != nil:
		k = keyOf(b.Call.Tool).then(keyOf(loose.Canonical(b.Call.Args)))
	case b.Result != nil:
		k = keyOf("result").then(keyOfBlocks(blocksOf(b.Result.Content)))
	case b.Media != nil:
		k = keyOf(b.Media.URL).then(key(maphash.Bytes(seed, b.Media.Data)))
	case strings.TrimSpace(b.Text) != "":
		k = keyOf(strings.TrimSpace(b.Text))
	}
	return block{b, k}
}

func blocksOf(content eventlog.Content) []block {
	blocks := make([]block, len(content))
	for i, b := range content {
		blocks[i] = blockOf(b)
	}
	return blocks
}

func contentOf(blocks []block) eventlog.Content {
	content := make(eventlog.Content, len(blocks))
	for i, b := range blocks {
		content[i] = b.Block
	}
	return content
}

// keyOfBlocks keeps the calls apart from the rest, since Chat Completions does not say how they are interleaved.
func keyOfBlocks(blocks []block) key {
	var calls, rest key
	for _, b := range blocks {
		if b.Call != nil {
			calls = calls.then(b.key)
		} else if b.key != 0 {
			rest = rest.then(b.key)
		}
	}
	return rest.then(calls)
}

// form says how the elements of a member are read.
type form int

const (
	asData    form = iota // They are only stored.
	asPrompt              // a system prompt, or a part of one
	asTool                // a tool's definition
	asMessage             // a message of Anthropic's API or of Chat Completions
	asItem                // an item of the Responses API
)

// reader makes the items of one client's bodies.
type reader struct {
	client  string // the name of a format in package clients, or empty
	secrets *spelling.Set
	version uint64   // changes with the secrets
	shown   []string // those of the secrets that only this exchange has
	cache   *itemCache
	kind    textKind // of the values that it reads
}

// inMember returns a reader for the values of one member of a body.
func (r reader) inMember(body jsonscan.Value, name string) reader {
	r.kind = settingText.ofMember(body, name)
	return r
}

// cached is [reader.read] for an element of a request, most of which an earlier request had too.
func (r reader) cached(v jsonscan.Value, as form) (*item, error) {
	id := key(maphash.Bytes(seed, v.Raw())).then(keyOf(r.client) + key(as)).then(key(r.version)).then(key(r.kind))
	if it := r.cache.get(id); it != nil {
		return it, nil
	}
	it, err := r.read(v, as)
	if err == nil {
		r.cache.put(id, it)
	}
	return it, err
}

func (r reader) read(v jsonscan.Value, as form) (it *item, err error) {
	it = &item{value: split(v, r.kind, r.secrets)}
	if it.masked {
		if v, err = jsonscan.Parse(it.appendTo(nil)); err != nil {
			return nil, err
		}
	}
	switch as {
	case asPrompt:
		var prompt chatmsg.Content
		err = prompt.Read(v.Raw(), false)
		it.blocks = blocksOf(prompt.Blocks)
	case asTool:
		it.tools = toolsIn(v)
	case asMessage:
		err = r.readMessage(it, v)
	case asItem:
		err = r.readItem(it, v)
	case asData:
	}
	return it, loose.WithoutPosition(err)
}

// toolsIn reads a tool, or a namespace of tools. One with no name or of another form is left out, though it is stored.
func toolsIn(v jsonscan.Value) (tools []eventlog.ToolDef) {
	if inner := v.Member("tools"); inner.Kind() == '[' {
		for tool := range inner.Elements() {
			tools = append(tools, toolsIn(tool)...)
		}
		return tools
	}
	var spec chatmsg.ToolSpec
	if v.Decode(&spec) != nil {
		return nil
	}
	return slices.DeleteFunc([]eventlog.ToolDef{spec.Def()}, func(def eventlog.ToolDef) bool { return def.Name == "" })
}

func (r reader) readMessage(it *item, v jsonscan.Value) error {
	if v.Kind() != '{' {
		return errors.New(loose.Describe(v.Kind()) + " is not a message")
	}
	var m chatmsg.LineMessage
	if err := v.Decode(&m); err != nil {
		return err
	}
	r.take(it, &m.Message)
	return nil
}

func (r reader) readItem(it *item, v jsonscan.Value) error {
	switch typ := v.Member("type").Text(); {
	case v.Kind() == '"':
		r.take(it, &chatmsg.Message{Role: "user", Content: chatmsg.Content{Blocks: eventlog.Text(v.Text())}})
		return nil
	case typ == "item_reference" || typ == "" && v.Has("id") && !v.Has("role"):
		it.reference = v.Member("id").Text()
		return nil
	case typ == "additional_tools":
		it.tools = toolsIn(v)
		return nil
	case typ == "agent_message" && v.Member("content").Kind() == '[':
		it.role, it.fromAgent = eventlog.RoleUser, true
		for part := range v.Member("content").Elements() {
			text, sealed := part.Member("text").Text(), part.Member("encrypted_content").Text()
			if it.added = append(it.added, blocksOf(eventlog.Text(text))...); sealed != "" {
				it.added = append(it.added, blockOf(eventlog.Block{Opaque: &eventlog.Opaque{Provider: chatmsg.EncryptedFor, Data: sealed}}))
			}
		}
		return nil
	}
	var decoded chatmsg.Item
	if err := decoded.UnmarshalJSON(v.Raw()); err != nil {
		return err
	}
	if it.hidesCalls = decoded.MayAct; decoded.Message != nil {
		r.take(it, decoded.Message)
	}
	return nil
}

// take gives an item the meaning of a message.
func (r reader) take(it *item, m *chatmsg.Message) {
	content := m.Content.Blocks
	switch it.hidesCalls = m.Content.HasUnknown; {
	case m.IsResult():
		it.role, content = eventlog.RoleTool, eventlog.Content{{Result: m.Result()}}
	case m.Role == "assistant":
		it.role = eventlog.RoleAssistant
	case m.Role == "user":
		it.role = eventlog.RoleUser
	default:
		it.role = eventlog.RoleSystem
	}
	for _, b := range content {
		switch {
		case b.Result != nil:
			b.Result.Outcome = r.outcomeOf(b.Result)
			it.results = append(it.results, blockOf(b))
		case it.role == eventlog.RoleUser && b.Text != "":
			added, typed := r.splitText(b.Text)
			it.added, it.blocks = append(it.added, blocksOf(eventlog.Text(added))...), append(it.blocks, blocksOf(eventlog.Text(typed))...)
		default:
			it.blocks = append(it.blocks, blockOf(b))
		}
	}
}

func (r reader) splitText(text string) (added, typed string) {
	switch client := clients.Of(r.client); {
	case client.Split == nil:
		return clients.SplitChat(text)
	case client.SummaryPrefix != "" && strings.HasPrefix(text, client.SummaryPrefix):
		return clients.AllAdded(text)
	default:
		return client.Split(text)
	}
}

func (r reader) outcomeOf(result *eventlog.ToolResult) eventlog.Outcome {
	switch {
	case r.client == clients.Codex:
		return cmp.Or(clients.CodexOutcome(result.Content.Text()), result.Outcome)
	case r.client == clients.ClaudeCode && result.Outcome == eventlog.OutcomeError:
		return clients.ClaudeErrorOutcome(result.Content.Text())
	}
	return result.Outcome
}

// cacheBytes is how much JSON each half of an [itemCache] stands for.
const cacheBytes = 32 << 20

// itemCache keeps the items that were used lately. When the newer half is full, it takes the place of the older.
type itemCache struct {
	mu           sync.Mutex
	newer, older map[key]*item
	size         int
}

func (c *itemCache) get(id key) *item {
	c.mu.Lock()
	it, old := c.newer[id], c.older[id]
	c.mu.Unlock()
	if it == nil && old != nil {
		c.put(id, old)
	}
	return cmp.Or(it, old)
}

func (c *itemCache) put(id key, it *item) {
	const overhead = 256
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.newer == nil || c.size > cacheBytes {
		c.older, c.newer, c.size = c.newer, map[key]*item{}, 0
	}
	c.newer[id], c.size = it, c.size+it.size()+overhead
}

// referenceKey is the key under which the cache has an item of a reply, for a later request that refers to it.
func referenceKey(id string) key { return keyOf("reference").then(keyOf(id)) }
