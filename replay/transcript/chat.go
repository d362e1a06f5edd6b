package transcript

import (
	"cmp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

func (d *document) bareMessages(items []value) ([]*conversation, error) {
	rows := make([]*row, len(items))
	for i, item := range items {
		var err error
		if rows[i], err = d.row(item); err != nil && slices.ContainsFunc(items, isItem) {
			return d.bareItems(items)
		} else if err != nil {
			return nil, err
		}
	}
	found := conversationsOf(rows)
	if !slices.ContainsFunc(rows, (*row).isFromTable) {
		return found, nil
	}
	former, err := d.formerOfRows(items)
	for _, c := range found {
		c.formers = []*Former{former}
	}
	return found, err
}

func (d *document) messageList(v value) ([]*conversation, error) { return d.bareMessages(v.elements()) }

// request is an object with messages: a request body, with or without its response, or a line of a data set.
type request struct {
	Messages     []message `json:"messages"`
	System       content   `json:"system"`
	SystemPrompt scalar    `json:"system_prompt"`
	Model        scalar    `json:"model"`
	Tools        toolDefs  `json:"tools"`
	Functions    toolDefs  `json:"functions"`
	Cost         scalar    `json:"cost"`

	SessionID scalar `json:"sessionId"`
	marks
}

func (d *document) request(v value) ([]*conversation, error) {
	return d.chatPair(v, responseIn(v, "choices"))
}

func (d *document) chatPair(v, response value) ([]*conversation, error) {
	var r request
	if err := d.decode(v, &r); err != nil {
		return nil, err
	}
	if len(r.Messages) == 0 {
		return nil, nil
	} else if err := d.checkForms(v, r.Messages); err != nil {
		return nil, err
	}
	c := newConversation(formatOpenAI)
	c.id, c.start.Model = string(r.SessionID), string(r.Model)
	c.start.Prompt = cmp.Or(r.System.blocks.Text(), string(r.SystemPrompt))
	if len(r.System.blocks) > 0 {
		c.start.Origin.Format = formatAnthropic
	}
	c.start.Tools = slices.Concat(r.Tools, r.Functions)
	r.label(c)
	c.addMessages(r.Messages)
	c.awaitResponse(response)
	reply, err := d.response(response)
	if reply != nil {
		reply.Cost = r.Cost
		c.addMessage(reply)
	} else {
		c.addUnreadResponse(response)
	}
	return []*conversation{c}, err
}

// response reads OpenAI's completion or Anthropic's message. It is nil for anything else.
func (d *document) response(v value) (*message, error) {
	var completion struct {
		Model   scalar `json:"model"`
		Usage   usage  `json:"usage"`
		Created scalar `json:"created"`
		Choices []struct {
			Message message `json:"message"`
			Finish  scalar  `json:"finish_reason"`
		} `json:"choices"`
	}
	switch k := keysOf(v); {
	case k.isMessage():
		m := new(message)
		return m, d.decode(v, m)
	case k["body"]: // a line of a batch's output
		var batch struct {
			Body jsontext.Value `json:"body"`
		}
		if err := d.decode(v, &batch); err != nil || keysOf(value{raw: batch.Body})["body"] {
			return nil, err
		}
		return d.response(value{batch.Body, v.offset})
	case !k["choices"]:
		return nil, nil
	}
	if err := d.decode(v, &completion); err != nil || len(completion.Choices) == 0 {
		return nil, err
	}
	first := &completion.Choices[0]
	first.Message.Model, first.Message.Usage.usage, first.Message.StopReason = completion.Model, completion.Usage, first.Finish
	first.Message.Timestamp = cmp.Or(first.Message.Timestamp, completion.Created)
	return &first.Message, nil
}
