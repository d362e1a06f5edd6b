package transcript

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/replay/transcript/internal/jsonscan"
)

// cell is a field that a database keeps as JSON text. An empty text stands for none.
type cell[T any] struct {
	value  T
	quoted bool
}

func (c *cell[T]) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() != '"' {
		return json.UnmarshalDecode(dec, &c.value)
	}
	var text string
	if err := json.UnmarshalDecode(dec, &text); err != nil {
		return err
	}
	if c.quoted = true; strings.TrimSpace(text) == "" {
		return nil
	} else if !jsontext.Value(text).IsValid(lenient) {
		return errors.New("the text here is not JSON")
	}
	return withoutPlace(json.Unmarshal([]byte(text), &c.value, lenient))
}

// usageCell is a message's usage, which may be a [cell].
type usageCell struct{ usage }

func (u *usageCell) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	var c cell[usage]
	err := c.UnmarshalJSONFrom(dec)
	u.usage = c.value
	return err
}

func (u *usageCell) UnmarshalScanned(v jsonscan.Value) error {
	if v.Kind() != '{' {
		return json.Unmarshal(v.Raw(), u, lenient)
	}
	u.usage = usage{}
	return v.Decode(&u.usage)
}

// columns is what a table of messages has beside each message.
type columns struct {
	Conversation scalar `json:"conversation_id,case:ignore"`
	Thread       scalar `json:"thread_id,case:ignore"`
	Chat         scalar `json:"chat_id,case:ignore"`
	Session      scalar `json:"session_id,case:ignore"`

	Seq      scalar `json:"seq"`
	Sequence scalar `json:"sequence"`
	Position scalar `json:"position"`
	Created  scalar `json:"created_at,case:ignore"`
	Object   scalar `json:"object"`
}

// row is a message that stands by itself in a file.
type row struct {
	message
	columns
	serial scalar // the row's own id
}

func (c *columns) conversation() scalar { return cmp.Or(c.Conversation, c.Thread, c.Chat, c.Session) }

func (r *row) isFromTable() bool { return r.conversation() != "" || r.ToolCalls.quoted }

func (d *document) row(v value) (*row, error) {
	r := new(row)
	if err := d.decode(v, &r.message); err != nil {
		return nil, err
	} else if err := r.checkForm(); err != nil {
		return nil, d.errorf(v.offset, "%w", err)
	} else if err := d.decode(v, &r.columns); err != nil {
		return nil, err
	}
	if !r.isFromTable() {
		return r, nil
	}
	r.serial, r.ID = r.ID, "" // It is neither a call's id nor a reply's.
	r.Timestamp = cmp.Or(r.Timestamp, r.Created)
	r.readQuotedParts()
	if r.Role == "assistant" && r.Usage.counts() == nil { // The counts may have columns of their own.
		return r, d.decode(v, &r.Usage.usage)
	}
	return r, nil
}

// readQuotedParts takes a text that is wholly a list of known parts for those parts, since they may hold calls.
func (r *row) readQuotedParts() {
	blocks := r.content.blocks
	if len(blocks) != 1 || r.isResult() || !strings.HasPrefix(blocks[0].Text, "[") {
		return
	}
	var parts content
	if raw := jsontext.Value(blocks[0].Text); raw.IsValid(lenient) && keysOf(value{raw: raw}.first())["type"] && parts.read(raw, false) == nil && !parts.strange {
		r.content = parts
	}
}

// conversationsOf makes a conversation of the rows of each id. Beside several ids, the rows with none are one more.
func conversationsOf(rows []*row) (all []*conversation) {
	var ids []scalar
	byID := map[scalar][]*row{}
	for _, r := range rows {
		id := r.conversation()
		if byID[id] == nil {
			ids = append(ids, id)
		}
		byID[id] = append(byID[id], r)
	}
	if len(ids) == 2 && byID[""] != nil { // Some writers give the id only now and then.
		ids = []scalar{cmp.Or(ids...)}
		byID[ids[0]] = rows
	}
	for _, id := range ids {
		c := newConversation(formatOpenAI)
		c.label("conversation", id)
		for _, r := range inOrder(byID[id]) {
			c.addMessage(&r.message)
			// The Assistants API keeps a thread's calls apart from its messages.
			c.start.Origin.HiddenCalls = c.start.Origin.HiddenCalls || r.Object == "thread.message"
		}
		all = append(all, c)
	}
	return all
}

// inOrder sorts a conversation's rows by their positions, or else by their times, if each has one. A query promises
// no order unless it asks for one. Times are often equal, and then the ids decide if they are numbers.
func inOrder(rows []*row) []*row {
	position := func(r *row) (float64, bool) { return cmp.Or(r.Seq, r.Sequence, r.Position).number() }
	created := func(r *row) (float64, bool) { return float64(r.Created.time()), r.Created.time() != 0 }
	serial := func(r *row) (float64, bool) { return r.serial.number() }
	if !slices.ContainsFunc(rows, (*row).isFromTable) {
		return rows
	}
	for _, keyOf := range []func(*row) (float64, bool){serial, created, position} { // The last sort has the most say.
		keys := map[*row]float64{}
		for _, r := range rows {
			if key, ok := keyOf(r); ok {
				keys[r] = key
			}
		}
		if len(keys) < len(rows) {
			continue
		}
		if keys[rows[0]] > keys[rows[len(rows)-1]] && slices.IsSortedFunc(rows, func(a, b *row) int { return cmp.Compare(keys[b], keys[a]) }) {
			slices.Reverse(rows) // Rows with equal keys are newest first too.
		}
		slices.SortStableFunc(rows, func(a, b *row) int { return cmp.Compare(keys[a], keys[b]) })
	}
	return rows
}
