package gemini

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/chatmsg"
	"github.com/agentlog/agentlog/internal/clients"
	"github.com/agentlog/agentlog/internal/jsonfile"
	"github.com/agentlog/agentlog/internal/loose"
	"github.com/agentlog/agentlog/replay/transcript/internal/convo"
)

// setup is the system prompt and the tools. They are at the top of a REST request, and under config in the arguments of
// an SDK.
type setup struct {
	System loose.OneOrMany[content] `json:"systemInstruction,case:ignore"`
	Tools  loose.Maybe[loose.OneOrMany[struct {
		Functions []struct {
			Name        loose.Scalar   `json:"name"`
			Description loose.Scalar   `json:"description"`
			Parameters  map[string]any `json:"parameters"`
			JSONSchema  jsontext.Value `json:"parametersJsonSchema,case:ignore"`
		} `json:"functionDeclarations,case:ignore"`
	}]] `json:"tools"`
}

type apiRequest struct {
	Model    loose.Scalar             `json:"model"`
	Contents loose.OneOrMany[content] `json:"contents"`
	setup
	Config loose.Maybe[setup] `json:"config"`
	convo.Annotations
}

// apiResponse is a whole response, or one chunk of a streamed one.
type apiResponse struct {
	ID         loose.Scalar `json:"responseId,case:ignore"`
	Model      loose.Scalar `json:"modelVersion,case:ignore"`
	Time       loose.Scalar `json:"createTime,case:ignore"`
	Candidates []struct {
		Content content      `json:"content"`
		Finish  loose.Scalar `json:"finishReason,case:ignore"`
	} `json:"candidates"`
	Usage struct {
		Input    loose.Tokens `json:"promptTokenCount,case:ignore"`
		Output   loose.Tokens `json:"candidatesTokenCount,case:ignore"`
		Cached   loose.Tokens `json:"cachedContentTokenCount,case:ignore"`
		Thoughts loose.Tokens `json:"thoughtsTokenCount,case:ignore"`
		Tool     loose.Tokens `json:"toolUsePromptTokenCount,case:ignore"`
	} `json:"usageMetadata,case:ignore"`
}

// tokenCounts are Gemini's counts. Input includes Cached, and leaves out Tool, which is what Google's own tools
// added to the prompt. Output leaves out Thoughts.
type tokenCounts struct {
	Input    loose.Tokens `json:"input"`
	Output   loose.Tokens `json:"output"`
	Cached   loose.Tokens `json:"cached"`
	Thoughts loose.Tokens `json:"thoughts"`
	Tool     loose.Tokens `json:"tool"`
}

func (t tokenCounts) counts() *eventlog.Usage {
	if !t.Input.Known {
		return nil
	}
	return &eventlog.Usage{Input: t.Input.N + t.Tool.N, Output: t.Output.N + t.Thoughts.N, CacheRead: t.Cached.N}
}

func readCheckpoint(d *jsonfile.Document, v jsonfile.Value) ([]*convo.Conversation, error) {
	return readList(d, checkpointHistory(v, jsonfile.KeysOf(v)))
}

func readList(d *jsonfile.Document, v jsonfile.Value) ([]*convo.Conversation, error) {
	return readContents(d, v.Elements())
}

func readContents(d *jsonfile.Document, values []jsonfile.Value) ([]*convo.Conversation, error) {
	contents := make([]content, len(values))
	for i, v := range values {
		if !jsonfile.KeysOf(v)["role"] {
			return nil, d.Errorf(v.Offset, "a message has no role")
		} else if err := d.Decode(v, &contents[i]); err != nil {
			return nil, err
		}
	}
	return []*convo.Conversation{conversationOf(contents)}, nil
}

func readRequest(d *jsonfile.Document, v jsonfile.Value) ([]*convo.Conversation, error) {
	return ReadPair(d, v, convo.ResponseIn(v, "candidates"))
}

// ReadPair reads a request and its response, which may be absent.
func ReadPair(d *jsonfile.Document, request, response jsonfile.Value) ([]*convo.Conversation, error) {
	var r apiRequest
	if err := d.Decode(request, &r); err != nil || len(r.Contents) == 0 {
		return nil, err
	}
	c := conversationOf(r.Contents)
	c.Start.Model = strings.TrimPrefix(string(r.Model), "models/")
	r.describe(c)
	r.Config.Value.describe(c)
	r.ApplyTo(c)
	c.MarkRequest(response)
	if !IsResponse(response) {
		c.AddUnreadResponse(response)
		return []*convo.Conversation{c}, nil
	}
	var chunks loose.OneOrMany[apiResponse]
	if err := d.Decode(response, &chunks); err != nil {
		return nil, err
	}
	addResponse(c, chunks)
	return []*convo.Conversation{c}, nil
}

func (s *setup) describe(c *convo.Conversation) {
	for _, system := range s.System {
		c.Prompt = append(c.Prompt, eventlog.Text(messageOf(system.Parts).Content.Blocks.Text())...)
	}
	for _, tool := range s.Tools.Value {
		for _, f := range tool.Functions {
			def := eventlog.ToolDef{Name: string(f.Name), Description: string(f.Description)}
			if f.JSONSchema.Kind() == '{' {
				def.Schema = loose.Sorted(f.JSONSchema)
			} else if f.Parameters != nil {
				schema, _ := json.Marshal(jsonSchemaOf(f.Parameters), loose.Lenient, json.Deterministic(true)) // It was read from JSON.
				def.Schema = string(schema)
			}
			if def.Name != "" {
				c.Start.Tools = append(c.Start.Tools, def)
			}
		}
	}
}

// conversationOf converts contents. A run of the model's messages becomes one turn, since the SDKs keep each chunk of a
// stream as a message.
func conversationOf(contents []content) *convo.Conversation {
	c, split := convo.New(clients.GeminiContents), clients.SplitChat
	if len(contents) > 0 && clients.IsGeminiGreeting(textOf(contents[0].Parts)) {
		c, split = convo.New(clients.GeminiCLI), clients.SplitGemini
		readGreeting(c, textOf(contents[0].Parts))
	}
	for i := 0; i < len(contents); i++ {
		switch role, parts := contents[i].Role, contents[i].Parts; {
		case role == "system":
			c.AddMessage(&chatmsg.Message{Role: role, Content: chatmsg.Content{Blocks: eventlog.Text(textOf(parts))}})
		case role != "model":
			addInput(c, 0, parts, split)
		case clients.IsGeminiThanks(textOf(parts)):
			c.AddContext(0, eventlog.RoleAssistant, eventlog.Text(textOf(parts)))
		default:
			chunks := []partList{parts}
			for ; i+1 < len(contents) && contents[i+1].Role == "model"; i++ {
				chunks = append(chunks, contents[i+1].Parts)
			}
			c.ExtendTurn(c.BeginTurn(), messageOf(joinChunks(chunks)), 0)
		}
	}
	if c.Start.Origin.Format == clients.GeminiCLI {
		identifyByCalls(c)
	}
	return c
}

func textOf(parts partList) string { return messageOf(parts).Content.Blocks.Text() }

// joinChunks rejoins the texts that a stream has cut at arbitrary places.
func joinChunks(chunks []partList) (joined partList) {
	parts := slices.Concat(chunks...)
	if len(chunks) == 1 {
		return parts
	}
	for i := 0; i < len(parts); {
		p := parts[i]
		var text strings.Builder
		for ; i < len(parts) && p.Text != nil && parts[i].Text != nil && parts[i].Thought.IsSet() == p.Thought.IsSet(); i++ {
			text.WriteString(*parts[i].Text)
		}
		if p.Text != nil {
			p.Text = new(text.String())
		} else {
			i++
		}
		joined = append(joined, p)
	}
	return joined
}

// addResponse adds a response's first candidate as a turn. The last chunk of a stream has the usage of the whole.
func addResponse(c *convo.Conversation, chunks []apiResponse) {
	var (
		parts []partList
		last  apiResponse
		used  *eventlog.Usage
		why   loose.Scalar
	)
	for _, chunk := range chunks {
		if len(chunk.Candidates) > 0 {
			parts, why = append(parts, chunk.Candidates[0].Content.Parts), cmp.Or(chunk.Candidates[0].Finish, why)
		}
		last.ID, last.Model, last.Time = cmp.Or(chunk.ID, last.ID), cmp.Or(chunk.Model, last.Model), cmp.Or(chunk.Time, last.Time)
		used = cmp.Or(tokenCounts(chunk.Usage).counts(), used)
	}
	if len(parts) == 0 {
		why = "SAFETY" // A prompt that is blocked gets no candidate, and is paid for.
	}
	m, t := messageOf(joinChunks(parts)), c.BeginTurn()
	m.ID, m.Model, m.StopReason = last.ID, cmp.Or(last.Model, loose.Scalar(c.Start.Model)), why
	c.ExtendTurn(t, m, last.Time.Time())
	t.Reply.Usage = used
}

// readGreeting takes the working folder from the client's first message, the only place that records it.
func readGreeting(c *convo.Conversation, text string) {
	if c.Folder == nil && c.Latest == nil && clients.IsGeminiGreeting(text) {
		folder := loose.Scalar(clients.GeminiFolder(text))
		c.SetProject(folder)
		c.SetFolder(folder)
	}
}
