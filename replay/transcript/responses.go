package transcript

import (
	"cmp"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
)

// itemList is a list of items, or the text that stands for one message of the user's.
type itemList []item

func (l *itemList) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() != '"' {
		return json.UnmarshalDecode(dec, (*[]item)(l))
	}
	m := &message{Role: "user"}
	*l = itemList{{message: m}}
	return json.UnmarshalDecode(dec, &m.content)
}

// responsesBody is a request, a response, or both in one. They share most of their fields.
type responsesBody struct {
	Model        scalar         `json:"model"`
	Instructions scalar         `json:"instructions"`
	Tools        toolDefs       `json:"tools"`
	Previous     scalar         `json:"previous_response_id"`
	Input        itemList       `json:"input"`
	Conversation jsontext.Value `json:"conversation"` // an id, or an object with one
	Metadata     maybe[struct {
		marks
		Problem scalar `json:"problem_statement"`
	}] `json:"metadata"`

	ID         scalar `json:"id"`
	Output     []item `json:"output"`
	Usage      usage  `json:"usage"`
	CreatedAt  scalar `json:"created_at"`
	Incomplete maybe[struct {
		Reason scalar `json:"reason"`
	}] `json:"incomplete_details"`
}

func (b *responsesBody) conversationID() scalar {
	v := value{raw: b.Conversation}
	return cmp.Or(v.scalar(), v.member("id").scalar())
}

func (d *document) bareItems(values []value) ([]*conversation, error) {
	items := make([]item, len(values))
	for i, v := range values {
		if err := d.decode(v, &items[i]); err != nil {
			return nil, err
		}
	}
	r := itemReader{conversation: newConversation(formatResponses)}
	r.addItems(items)
	return []*conversation{r.conversation}, nil
}

func (d *document) responses(v value) ([]*conversation, error) {
	return d.responsesPair(v, v.member("response"))
}

func (d *document) responsesPair(v, answer value) ([]*conversation, error) {
	var rollout struct {
		responsesBody
		marks
		Response *responsesBody `json:"response"`

		// NeMo Gym
		Request *responsesBody `json:"responses_create_params"`
		Task    scalar         `json:"_ng_task_index"`
		Trial   scalar         `json:"_ng_rollout_index"`
		Agent   maybe[struct {
			Name scalar `json:"name"`
		}] `json:"agent_ref"`
	}
	if err := d.decode(v, &rollout); err != nil {
		return nil, err
	}
	request, response := cmp.Or(rollout.Request, &rollout.responsesBody), cmp.Or(rollout.Response, &rollout.responsesBody)
	if rollout.Response == nil && answer.raw.Kind() == '{' {
		response = new(responsesBody)
		if err := d.decode(answer, response); err != nil {
			return nil, err
		}
	}
	r := itemReader{conversation: newConversation(formatResponses), model: cmp.Or(response.Model, request.Model)}
	r.start.Agent, r.start.Model = string(rollout.Agent.value.Name), string(r.model)
	r.start.Prompt, r.start.Tools = string(cmp.Or(request.Instructions, response.Instructions)), request.Tools
	if len(r.start.Tools) == 0 {
		r.start.Tools = response.Tools
	}
	r.label("task", rollout.Task)
	r.label("trial", rollout.Trial)
	request.Metadata.value.label(r.conversation)
	rollout.label(r.conversation)
	if problem := request.Metadata.value.Problem; problem != "" && len(request.Input) == 0 { // a harness made its own prompt of it
		r.add(0, &eventlog.UserSpoke{Content: eventlog.Text(string(problem))})
	}
	follows := cmp.Or(request.Previous, response.Previous)
	stored := cmp.Or(request.conversationID(), response.conversationID())
	r.client.continuesFiles = follows != "" || stored != ""
	r.addItems(request.Input)
	r.awaitResponse(answer)
	if r.pair != nil || response.Output != nil || r.client.continuesFiles {
		r.pair = cmp.Or(r.pair, &pair{asked: len(r.steps)})
		r.pair.follows, r.pair.name, r.pair.stored = string(follows), string(response.ID), string(stored)
	}
	if rollout.Request != nil && !r.client.continuesFiles { // A rollout is a whole episode.
		r.pair = nil
	}
	r.addResponse(response)
	if response.Output == nil {
		r.addUnreadResponse(answer)
	}
	if len(r.steps) == 0 {
		return nil, nil
	}
	return []*conversation{r.conversation}, nil
}

// addResponse takes one reply, or a whole episode. An episode has the time of its last reply, and only a total of its usage.
func (r *itemReader) addResponse(response *responsesBody) {
	before := len(r.steps)
	r.addItems(response.Output)
	turns := slices.DeleteFunc(slices.Clone(r.steps[before:]), func(s step) bool { return s.turn == nil })
	if len(turns) > 0 {
		r.latest.at, r.latest.reply.Finish = response.CreatedAt.time(), finishOf(response.Incomplete.value.Reason)
	}
	if usage, cost := response.Usage.counts(), response.Usage.Cost.money(); len(turns) == 1 {
		r.latest.reply.Usage, r.latest.reply.Cost = usage, cost
	} else if usage != nil {
		r.add(0, &eventlog.UsageReported{Usage: usage, Cost: cost})
	}
}
