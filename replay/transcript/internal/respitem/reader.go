package respitem

import (
	"cmp"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/chatmsg"
	"github.com/agentlog/agentlog/internal/clients"
	"github.com/agentlog/agentlog/internal/jsonfile"
	"github.com/agentlog/agentlog/internal/loose"
	"github.com/agentlog/agentlog/internal/observed"
	"github.com/agentlog/agentlog/replay/transcript/internal/convo"
)

// Reader adds items to a conversation. Nothing marks where a reply ends, so each unbroken run of the model's items
// becomes one turn.
type Reader struct {
	*convo.Conversation
	Model loose.Scalar
	Run   *observed.Turn
}

// AddItem adds one item. Any message that is not the model's ends the current turn.
func (r *Reader) AddItem(at eventlog.Time, it *chatmsg.Item) {
	switch m := it.Message; {
	case m == nil:
		r.Add(at, it.Note)
		r.Start.Origin.HiddenCalls = r.Start.Origin.HiddenCalls || it.MayAct
	case m.Role == "assistant":
		if r.Run == nil {
			r.Run = r.BeginTurn()
		}
		m.Model = cmp.Or(m.Model, r.Model)
		r.ExtendTurn(r.Run, m, at)
	default:
		r.Run = nil
		r.AddMessageAt(at, m)
	}
}

// AddItems adds items that have no times, and then ends the current turn.
func (r *Reader) AddItems(items []chatmsg.Item) {
	for i := range items {
		r.AddItem(0, &items[i])
	}
	r.Run = nil
}

// ReadAll reads a bare list of items as one conversation.
func ReadAll(d *jsonfile.Document, values []jsonfile.Value) ([]*convo.Conversation, error) {
	items := make([]chatmsg.Item, len(values))
	for i, v := range values {
		if err := d.Decode(v, &items[i]); err != nil {
			return nil, err
		}
	}
	r := Reader{Conversation: convo.New(clients.OpenAIResponses)}
	r.AddItems(items)
	return []*convo.Conversation{r.Conversation}, nil
}
