package responses

import (
	"cmp"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/chatmsg"
	"github.com/agentlog/agentlog/internal/clients"
	"github.com/agentlog/agentlog/internal/jsonfile"
	"github.com/agentlog/agentlog/internal/loose"
	"github.com/agentlog/agentlog/replay/transcript/internal/convo"
	"github.com/agentlog/agentlog/replay/transcript/internal/respitem"
)

// itemList is a list of items, or a string that stands for one user message.
type itemList []chatmsg.Item

func (l *itemList) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() != '"' {
		return json.UnmarshalDecode(dec, (*[]chatmsg.Item)(l))
	}
	m := &chatmsg.Message{Role: "user"}
	*l = itemList{{Message: m}}
	return json.UnmarshalDecode(dec, &m.Content)
}

// body is a request, a response, or both in one. They share most of their fields.
type body struct {
	Model        loose.Scalar     `json:"model"`
	Instructions loose.Scalar     `json:"instructions"`
	Tools        chatmsg.ToolDefs `json:"tools"`
	Previous     loose.Scalar     `json:"previous_response_id"`
	Input        itemList         `json:"input"`
	Conversation jsontext.Value   `json:"conversation"` // an id, or an object with one
	Metadata     loose.Maybe[struct {
		convo.Annotations
		Problem loose.Scalar `json:"problem_statement"`
	}] `json:"metadata"`

	ID         loose.Scalar   `json:"id"`
	Output     []chatmsg.Item `json:"output"`
	Usage      chatmsg.Usage  `json:"usage"`
	CreatedAt  loose.Scalar   `json:"created_at"`
	Incomplete loose.Maybe[struct {
		Reason loose.Scalar `json:"reason"`
	}] `json:"incomplete_details"`
}

func (b *body) conversationID() loose.Scalar {
	v := jsonfile.Value{Raw: b.Conversation}
	return cmp.Or(v.Scalar(), v.Member("id").Scalar())
}

func read(d *jsonfile.Document, v jsonfile.Value) ([]*convo.Conversation, error) {
	return ReadPair(d, v, v.Member("response"))
}

// ReadPair reads a request and its response, which may be absent or part of the same object.
func ReadPair(d *jsonfile.Document, v, answer jsonfile.Value) ([]*convo.Conversation, error) {
	var rollout struct {
		body
		convo.Annotations
		Response *body `json:"response"`

		// NeMo Gym
		Request *body        `json:"responses_create_params"`
		Task    loose.Scalar `json:"_ng_task_index"`
		Trial   loose.Scalar `json:"_ng_rollout_index"`
		Agent   loose.Maybe[struct {
			Name loose.Scalar `json:"name"`
		}] `json:"agent_ref"`
	}
	if err := d.Decode(v, &rollout); err != nil {
		return nil, err
	}
	request, response := cmp.Or(rollout.Request, &rollout.body), cmp.Or(rollout.Response, &rollout.body)
	if rollout.Response == nil && answer.Raw.Kind() == '{' {
		response = new(body)
		if err := d.Decode(answer, response); err != nil {
			return nil, err
		}
	}
	r := respitem.Reader{Conversation: convo.New(clients.OpenAIResponses), Model: cmp.Or(response.Model, request.Model)}
	r.Start.Agent, r.Start.Model = string(rollout.Agent.Value.Name), string(r.Model)
	r.Start.Prompt, r.Start.Tools = string(cmp.Or(request.Instructions, response.Instructions)), request.Tools
	if len(r.Start.Tools) == 0 {
		r.Start.Tools = response.Tools
	}
	r.SetLabel("task", rollout.Task)
	r.SetLabel("trial", rollout.Trial)
	request.Metadata.Value.ApplyTo(r.Conversation)
	rollout.ApplyTo(r.Conversation)
	if problem := request.Metadata.Value.Problem; problem != "" && len(request.Input) == 0 { // The harness built its prompt from the problem.
		r.Add(0, &eventlog.UserSpoke{Content: eventlog.Text(string(problem))})
	}
	follows := cmp.Or(request.Previous, response.Previous)
	stored := cmp.Or(request.conversationID(), response.conversationID())
	r.Client.ContinuesFiles = follows != "" || stored != ""
	r.AddItems(request.Input)
	r.MarkRequest(answer)
	if r.Pair != nil || response.Output != nil || r.Client.ContinuesFiles {
		r.Pair = cmp.Or(r.Pair, &convo.Pair{RequestSteps: len(r.Steps)})
		r.Pair.PreviousID, r.Pair.ResponseID, r.Pair.ConversationID = string(follows), string(response.ID), string(stored)
	}
	if rollout.Request != nil && !r.Client.ContinuesFiles { // A rollout is a whole episode.
		r.Pair = nil
	}
	addResponse(&r, response)
	if response.Output == nil {
		r.AddUnreadResponse(answer)
	}
	if len(r.Steps) == 0 {
		return nil, nil
	}
	return []*convo.Conversation{r.Conversation}, nil
}

// addResponse adds one reply, or a whole episode. An episode records only the time of its last reply, and the total of
// its usage.
func addResponse(r *respitem.Reader, response *body) {
	before := len(r.Steps)
	r.AddItems(response.Output)
	turns := slices.DeleteFunc(slices.Clone(r.Steps[before:]), func(s convo.Step) bool { return s.Turn == nil })
	if len(turns) > 0 {
		r.Latest.At, r.Latest.Reply.Finish = response.CreatedAt.Time(), chatmsg.FinishOf(response.Incomplete.Value.Reason)
	}
	if usage, cost := response.Usage.Counts(), response.Usage.Cost.Dollars(); len(turns) == 1 {
		r.Latest.Reply.Usage, r.Latest.Reply.Cost = usage, cost
	} else if usage != nil {
		r.Add(0, &eventlog.UsageReported{Usage: usage, Cost: cost})
	}
}
