package chat

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/internal/chatmsg"
	"github.com/agentlog/agentlog/internal/clients"
	"github.com/agentlog/agentlog/internal/jsonfile"
	"github.com/agentlog/agentlog/internal/loose"
	"github.com/agentlog/agentlog/internal/sorting"
	"github.com/agentlog/agentlog/replay/transcript/internal/convo"
)

// columns are the fields that a database table has beside each message.
type columns struct {
	Conversation loose.Scalar `json:"conversation_id,case:ignore"`
	Thread       loose.Scalar `json:"thread_id,case:ignore"`
	Chat         loose.Scalar `json:"chat_id,case:ignore"`
	Session      loose.Scalar `json:"session_id,case:ignore"`

	Seq      loose.Scalar `json:"seq"`
	Sequence loose.Scalar `json:"sequence"`
	Position loose.Scalar `json:"position"`
	Created  loose.Scalar `json:"created_at,case:ignore"`
	Object   loose.Scalar `json:"object"`
}

// row is a message that stands by itself in a file.
type row struct {
	chatmsg.Message
	columns
	serial loose.Scalar // the row's own id
}

func (c *columns) conversation() loose.Scalar {
	return cmp.Or(c.Conversation, c.Thread, c.Chat, c.Session)
}

func (r *row) isFromTable() bool { return r.conversation() != "" || r.ToolCalls.Quoted }

func readRow(d *jsonfile.Document, v jsonfile.Value) (*row, error) {
	r := new(row)
	if err := d.Decode(v, &r.Message); err != nil {
		return nil, err
	} else if err := r.CheckForm(); err != nil {
		return nil, d.Errorf(v.Offset, "%w", err)
	} else if err := d.Decode(v, &r.columns); err != nil {
		return nil, err
	}
	if !r.isFromTable() {
		return r, nil
	}
	r.serial, r.ID = r.ID, "" // It is neither a call's id nor a reply's.
	r.Timestamp = cmp.Or(r.Timestamp, r.Created)
	r.readQuotedParts()
	if r.Role == "assistant" && r.Usage.Counts() == nil { // The counts may have columns of their own.
		return r, d.Decode(v, &r.Usage.Usage)
	}
	return r, nil
}

// readQuotedParts decodes a text that is entirely a JSON list of known parts, since those may hold calls.
func (r *row) readQuotedParts() {
	blocks := r.Content.Blocks
	if len(blocks) != 1 || r.IsResult() || !strings.HasPrefix(blocks[0].Text, "[") {
		return
	}
	var parts chatmsg.Content
	raw := jsontext.Value(blocks[0].Text)
	hasTypedParts := raw.IsValid(loose.Lenient) && jsonfile.KeysOf(jsonfile.Value{Raw: raw}.First())["type"]
	if hasTypedParts && parts.Read(raw, false) == nil && !parts.HasUnknown {
		r.Content = parts
	}
}

// conversationsOf groups rows into conversations by their conversation ids. If there are several ids, the rows without
// one make one more conversation.
func conversationsOf(rows []*row) (all []*convo.Conversation) {
	var ids []loose.Scalar
	byID := map[loose.Scalar][]*row{}
	for _, r := range rows {
		id := r.conversation()
		if byID[id] == nil {
			ids = append(ids, id)
		}
		byID[id] = append(byID[id], r)
	}
	if len(ids) == 2 && byID[""] != nil { // Some writers give the id only now and then.
		ids = []loose.Scalar{cmp.Or(ids...)}
		byID[ids[0]] = rows
	}
	for _, id := range ids {
		c := convo.New(clients.OpenAIChat)
		c.SetLabel("conversation", id)
		for _, r := range inOrder(byID[id]) {
			c.AddMessage(&r.Message)
			// The Assistants API keeps a thread's calls apart from its messages.
			c.Start.Origin.HiddenCalls = c.Start.Origin.HiddenCalls || r.Object == "thread.message"
		}
		all = append(all, c)
	}
	return all
}

// inOrder sorts a conversation's rows by their positions or else by their times, if every row has one, since a query
// promises no order. Times are often equal, and then numeric ids decide.
func inOrder(rows []*row) []*row {
	position := func(r *row) (float64, bool) { return cmp.Or(r.Seq, r.Sequence, r.Position).Number() }
	created := func(r *row) (float64, bool) { return float64(r.Created.Time()), r.Created.Time() != 0 }
	serial := func(r *row) (float64, bool) { return r.serial.Number() }
	if !slices.ContainsFunc(rows, (*row).isFromTable) {
		return rows
	}
	for _, keyOf := range []func(*row) (float64, bool){serial, created, position} { // The last sort takes precedence.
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
		sorting.Stable(rows, func(a, b *row) int { return cmp.Compare(keys[a], keys[b]) })
	}
	return rows
}

// legacyIDOfRows returns the id that the first release gave to a dump, which it read as one conversation in the order
// of the file.
func legacyIDOfRows(d *jsonfile.Document, items []jsonfile.Value) (*convo.LegacyID, error) {
	c := convo.New(clients.OpenAIChat)
	for _, item := range items {
		var m chatmsg.Message
		if err := d.Decode(item, &m); err != nil {
			return nil, err
		}
		c.AddMessage(&m)
	}
	return c.LegacyID(), nil
}
