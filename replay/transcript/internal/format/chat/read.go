package chat

import (
	"cmp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/internal/chatmsg"
	"github.com/agentlog/agentlog/internal/clients"
	"github.com/agentlog/agentlog/internal/jsonfile"
	"github.com/agentlog/agentlog/internal/loose"
	"github.com/agentlog/agentlog/replay/transcript/internal/convo"
	"github.com/agentlog/agentlog/replay/transcript/internal/respitem"
)

// ReadMessages reads messages that stand alone in a file or a list. Rows of a table may make several conversations.
func ReadMessages(d *jsonfile.Document, items []jsonfile.Value) ([]*convo.Conversation, error) {
	rows := make([]*row, len(items))
	for i, item := range items {
		var err error
		if rows[i], err = readRow(d, item); err != nil && slices.ContainsFunc(items, chatmsg.IsItem) {
			return respitem.ReadAll(d, items)
		} else if err != nil {
			return nil, err
		}
	}
	found := conversationsOf(rows)
	if !slices.ContainsFunc(rows, (*row).isFromTable) {
		return found, nil
	}
	former, err := legacyIDOfRows(d, items)
	for _, c := range found {
		c.LegacyIDs = []*convo.LegacyID{former}
	}
	return found, err
}

func readList(d *jsonfile.Document, v jsonfile.Value) ([]*convo.Conversation, error) {
	return ReadMessages(d, v.Elements())
}

// request is an object with messages: a request body, with or without its response, or a line of a data set.
type request struct {
	Messages     []chatmsg.Message `json:"messages"`
	System       chatmsg.Content   `json:"system"`
	SystemPrompt loose.Scalar      `json:"system_prompt"`
	Model        loose.Scalar      `json:"model"`
	Tools        chatmsg.ToolDefs  `json:"tools"`
	Functions    chatmsg.ToolDefs  `json:"functions"`
	Cost         loose.Scalar      `json:"cost"`

	SessionID loose.Scalar `json:"sessionId"`
	convo.Annotations
}

func readRequest(d *jsonfile.Document, v jsonfile.Value) ([]*convo.Conversation, error) {
	return ReadPair(d, v, convo.ResponseIn(v, "choices"))
}

// ReadPair reads a request and its response, which may be absent.
func ReadPair(d *jsonfile.Document, v, response jsonfile.Value) ([]*convo.Conversation, error) {
	var r request
	if err := d.Decode(v, &r); err != nil {
		return nil, err
	}
	if len(r.Messages) == 0 {
		return nil, nil
	} else if err := checkForms(d, v, r.Messages); err != nil {
		return nil, err
	}
	c := convo.New(clients.OpenAIChat)
	c.ID, c.Start.Model = string(r.SessionID), string(r.Model)
	c.Start.Prompt = cmp.Or(r.System.Blocks.Text(), string(r.SystemPrompt))
	if len(r.System.Blocks) > 0 {
		c.Start.Origin.Format = clients.AnthropicMessages
	}
	c.Start.Tools = slices.Concat(r.Tools, r.Functions)
	r.ApplyTo(c)
	c.AddMessages(r.Messages)
	c.MarkRequest(response)
	reply, err := readResponse(d, response)
	if reply != nil {
		reply.Cost = r.Cost
		c.AddMessage(reply)
	} else {
		c.AddUnreadResponse(response)
	}
	return []*convo.Conversation{c}, err
}

// readResponse reads OpenAI's completion or Anthropic's message. It returns nil for anything else.
func readResponse(d *jsonfile.Document, v jsonfile.Value) (*chatmsg.Message, error) {
	var completion struct {
		Model   loose.Scalar  `json:"model"`
		Usage   chatmsg.Usage `json:"usage"`
		Created loose.Scalar  `json:"created"`
		Choices []struct {
			Message chatmsg.Message `json:"message"`
			Finish  loose.Scalar    `json:"finish_reason"`
		} `json:"choices"`
	}
	switch k := jsonfile.KeysOf(v); {
	case chatmsg.IsMessage(k):
		m := new(chatmsg.Message)
		return m, d.Decode(v, m)
	case k["body"]: // a line of a batch's output
		var batch struct {
			Body jsontext.Value `json:"body"`
		}
		if err := d.Decode(v, &batch); err != nil || jsonfile.KeysOf(jsonfile.Value{Raw: batch.Body})["body"] {
			return nil, err
		}
		return readResponse(d, jsonfile.Value{Raw: batch.Body, Offset: v.Offset})
	case !k["choices"]:
		return nil, nil
	}
	if err := d.Decode(v, &completion); err != nil || len(completion.Choices) == 0 {
		return nil, err
	}
	first := &completion.Choices[0]
	first.Message.Model, first.Message.Usage.Usage, first.Message.StopReason = completion.Model, completion.Usage, first.Finish
	first.Message.Timestamp = cmp.Or(first.Message.Timestamp, completion.Created)
	return &first.Message, nil
}

// checkForms checks the form of each of a request's messages, and that at least one of them has content.
func checkForms(d *jsonfile.Document, request jsonfile.Value, messages []chatmsg.Message) error {
	for i := range messages {
		if err := messages[i].CheckForm(); err != nil {
			return d.Errorf(request.Offset, "at /messages/%d: %w", i, err)
		}
	}
	isEmpty := !slices.ContainsFunc(messages, func(m chatmsg.Message) bool { return len(m.Content.Blocks) > 0 })
	if isEmpty && !chatmsg.IsMessage(jsonfile.KeysOf(request.Member("messages").First())) {
		return d.Errorf(request.Offset, "the messages have roles but no content, so they are in a form that cannot be read")
	}
	return nil
}
