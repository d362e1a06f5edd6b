package transcript

import (
	"cmp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

func (d *document) bareMessages(items []value) ([]*conversation, error) {
	c := newConversation(formatOpenAI)
	for _, item := range items {
		var m message
		if err := d.decode(item, &m); err != nil && slices.ContainsFunc(items, isItem) {
			return d.bareItems(items)
		} else if err != nil {
			return nil, err
		}
		c.addMessage(&m)
	}
	return []*conversation{c}, nil
}

func (d *document) messageList(v value) ([]*conversation, error) { return d.bareMessages(v.elements()) }

// request is an object with messages: a request body, with or without its response, or a line of a data set.
type request struct {
	Messages     []message      `json:"messages"`
	System       content        `json:"system"`
	SystemPrompt scalar         `json:"system_prompt"`
	Model        scalar         `json:"model"`
	Tools        toolDefs       `json:"tools"`
	Functions    toolDefs       `json:"functions"`
	Response     jsontext.Value `json:"response"`
	Choices      jsontext.Value `json:"choices"`
	Cost         scalar         `json:"cost"`

	SessionID scalar `json:"sessionId"`
	marks
}

func (d *document) request(v value) ([]*conversation, error) {
	var r request
	if err := d.decode(v, &r); err != nil {
		return nil, err
	}
	if len(r.Messages) == 0 {
		return nil, nil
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
	response := value{r.Response, v.offset}
	if len(r.Choices) > 0 { // the response is merged into the request
		response = v
	}
	reply, err := d.response(response)
	if reply != nil {
		reply.Cost = r.Cost
		c.addMessage(reply)
	} else if response.raw.Kind() == '{' {
		c.addStrangeResponse(response)
	}
	return []*conversation{c}, err
}

// response reads OpenAI's completion or Anthropic's message. It is nil for anything else.
func (d *document) response(v value) (*message, error) {
	var completion struct {
		Model   scalar `json:"model"`
		Usage   usage  `json:"usage"`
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
	first.Message.Model, first.Message.Usage, first.Message.StopReason = completion.Model, completion.Usage, first.Finish
	return &first.Message, nil
}
