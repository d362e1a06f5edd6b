package transcript

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
)

// geminiSetup is at the top of a REST request, and under config in the arguments of an SDK.
type geminiSetup struct {
	System oneOrMany[geminiContent] `json:"systemInstruction,case:ignore"`
	Tools  maybe[oneOrMany[struct {
		Functions []struct {
			Name        scalar         `json:"name"`
			Description scalar         `json:"description"`
			Parameters  map[string]any `json:"parameters"`
			JSONSchema  jsontext.Value `json:"parametersJsonSchema,case:ignore"`
		} `json:"functionDeclarations,case:ignore"`
	}]] `json:"tools"`
}

type geminiRequest struct {
	Model    scalar                   `json:"model"`
	Contents oneOrMany[geminiContent] `json:"contents"`
	geminiSetup
	Config maybe[geminiSetup] `json:"config"`
	marks
}

// geminiResponse is a whole response, or one chunk of a streamed one.
type geminiResponse struct {
	ID         scalar `json:"responseId,case:ignore"`
	Model      scalar `json:"modelVersion,case:ignore"`
	Time       scalar `json:"createTime,case:ignore"`
	Candidates []struct {
		Content geminiContent `json:"content"`
		Finish  scalar        `json:"finishReason,case:ignore"`
	} `json:"candidates"`
	Usage struct {
		Input    tokens `json:"promptTokenCount,case:ignore"`
		Output   tokens `json:"candidatesTokenCount,case:ignore"`
		Cached   tokens `json:"cachedContentTokenCount,case:ignore"`
		Thoughts tokens `json:"thoughtsTokenCount,case:ignore"`
		Tool     tokens `json:"toolUsePromptTokenCount,case:ignore"`
	} `json:"usageMetadata,case:ignore"`
}

// geminiTokens are Gemini's counts. Input includes Cached, and leaves out Tool, which is what Google's own tools
// added to the prompt. Output leaves out Thoughts.
type geminiTokens struct {
	Input    tokens `json:"input"`
	Output   tokens `json:"output"`
	Cached   tokens `json:"cached"`
	Thoughts tokens `json:"thoughts"`
	Tool     tokens `json:"tool"`
}

func (t geminiTokens) counts() *eventlog.Usage {
	if !t.Input.known {
		return nil
	}
	return &eventlog.Usage{Input: t.Input.n + t.Tool.n, Output: t.Output.n + t.Thoughts.n, CacheRead: t.Cached.n}
}

func isGeminiContent(v value, k keys) bool {
	if !k.has("role", "parts") || k.isMessage() {
		return false
	}
	// Other programs also keep messages in parts, and give each part a type or a kind.
	parts := v.member("parts")
	if parts.raw.Kind() == '[' {
		parts = parts.first()
	}
	first, role := keysOf(parts), strings.ToLower(textOf(v.member("role").raw))
	return !first["type"] && !first["kind"] && (role == "user" || role == "model")
}

func holdsGeminiContents(list value) bool {
	first := list.first()
	return isGeminiContent(first, keysOf(first))
}

func isGeminiList(v value, _ keys) bool { return holdsGeminiContents(v) }

// isGeminiRequest looks further than the key, since many kinds of file have contents.
func isGeminiRequest(v value, k keys) bool {
	if !k["contents"] || k["messages"] {
		return false
	}
	contents := v.member("contents")
	return keysOf(contents)["parts"] || keysOf(contents.first())["parts"] || isGeminiResponse(responseIn(v, "candidates")) ||
		strings.Contains(textOf(v.member("model").raw), "gemini")
}

func isGeminiResponse(v value) bool {
	if v.raw.Kind() == '[' {
		v = v.first()
	}
	k := keysOf(v)
	return k["candidates"] || k["usageMetadata"] || k["usage_metadata"]
}

// checkpointHistory is the history in a file of Gemini CLI's "/chat save", or in one that it keeps for "/restore".
func checkpointHistory(v value, k keys) value {
	if k["clientHistory"] {
		return v.member("clientHistory")
	} else if k["history"] {
		return v.member("history")
	}
	return value{}
}

func isGeminiCheckpoint(v value, k keys) bool { return holdsGeminiContents(checkpointHistory(v, k)) }

func (d *document) geminiCheckpoint(v value) ([]*conversation, error) {
	return d.geminiList(checkpointHistory(v, keysOf(v)))
}

func (d *document) geminiList(v value) ([]*conversation, error) {
	return d.geminiContents(v.elements())
}

func (d *document) geminiContents(values []value) ([]*conversation, error) {
	contents := make([]geminiContent, len(values))
	for i, v := range values {
		if !keysOf(v)["role"] {
			return nil, d.errorf(v.offset, "a message has no role")
		} else if err := d.decode(v, &contents[i]); err != nil {
			return nil, err
		}
	}
	return []*conversation{geminiConversation(contents)}, nil
}

func (d *document) geminiRequest(v value) ([]*conversation, error) {
	return d.geminiPair(v, responseIn(v, "candidates"))
}

func (d *document) geminiPair(request, response value) ([]*conversation, error) {
	var r geminiRequest
	if err := d.decode(request, &r); err != nil || len(r.Contents) == 0 {
		return nil, err
	}
	c := geminiConversation(r.Contents)
	c.start.Model = strings.TrimPrefix(string(r.Model), "models/")
	r.describe(c)
	r.Config.value.describe(c)
	r.label(c)
	c.awaitResponse(response)
	if !isGeminiResponse(response) {
		c.addUnreadResponse(response)
		return []*conversation{c}, nil
	}
	var chunks oneOrMany[geminiResponse]
	if err := d.decode(response, &chunks); err != nil {
		return nil, err
	}
	c.addGeminiResponse(chunks)
	return []*conversation{c}, nil
}

func (s *geminiSetup) describe(c *conversation) {
	for _, system := range s.System {
		c.prompt = append(c.prompt, eventlog.Text(geminiMessage(system.Parts).content.blocks.Text())...)
	}
	for _, tool := range s.Tools.value {
		for _, f := range tool.Functions {
			def := eventlog.ToolDef{Name: string(f.Name), Description: string(f.Description)}
			if f.JSONSchema.Kind() == '{' {
				def.Schema = sortedJSON(f.JSONSchema)
			} else if f.Parameters != nil {
				schema, _ := json.Marshal(jsonSchemaOf(f.Parameters), lenient, json.Deterministic(true)) // It was read from JSON.
				def.Schema = string(schema)
			}
			if def.Name != "" {
				c.start.Tools = append(c.start.Tools, def)
			}
		}
	}
}

// geminiConversation makes one turn of a run of the model's messages, since the SDKs keep each chunk of a stream as one.
func geminiConversation(contents []geminiContent) *conversation {
	c, split := newConversation(formatGemini), splitChat
	if len(contents) > 0 && geminiGreeting.MatchString(geminiText(contents[0].Parts)) {
		c, split = newConversation(formatGeminiCLI), splitGemini
		c.readGeminiGreeting(geminiText(contents[0].Parts))
	}
	for i := 0; i < len(contents); i++ {
		switch role, parts := contents[i].Role, contents[i].Parts; {
		case role == "system":
			c.addMessage(&message{Role: role, content: content{blocks: eventlog.Text(geminiText(parts))}})
		case role != "model":
			c.addGeminiInput(0, parts, split)
		case slices.Contains(geminiThanks, geminiText(parts)):
			c.addContext(0, eventlog.RoleAssistant, eventlog.Text(geminiText(parts)))
		default:
			chunks := []geminiParts{parts}
			for ; i+1 < len(contents) && contents[i+1].Role == "model"; i++ {
				chunks = append(chunks, contents[i+1].Parts)
			}
			c.extend(c.beginTurn(), geminiMessage(joinChunks(chunks)), 0)
		}
	}
	if c.start.Origin.Format == formatGeminiCLI {
		c.identifyByGeminiCalls()
	}
	return c
}

func geminiText(parts geminiParts) string { return geminiMessage(parts).content.blocks.Text() }

// joinChunks puts together again the texts that a stream cut at any place.
func joinChunks(chunks []geminiParts) (joined geminiParts) {
	parts := slices.Concat(chunks...)
	if len(chunks) == 1 {
		return parts
	}
	for i := 0; i < len(parts); {
		p := parts[i]
		var text strings.Builder
		for ; i < len(parts) && p.Text != nil && parts[i].Text != nil && parts[i].Thought.isSet() == p.Thought.isSet(); i++ {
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

// addGeminiResponse reads the first candidate. The last chunk of a stream has the usage of all.
func (c *conversation) addGeminiResponse(chunks []geminiResponse) {
	var (
		parts []geminiParts
		last  geminiResponse
		used  *eventlog.Usage
		why   scalar
	)
	for _, chunk := range chunks {
		if len(chunk.Candidates) > 0 {
			parts, why = append(parts, chunk.Candidates[0].Content.Parts), cmp.Or(chunk.Candidates[0].Finish, why)
		}
		last.ID, last.Model, last.Time = cmp.Or(chunk.ID, last.ID), cmp.Or(chunk.Model, last.Model), cmp.Or(chunk.Time, last.Time)
		used = cmp.Or(geminiTokens(chunk.Usage).counts(), used)
	}
	if len(parts) == 0 {
		why = "SAFETY" // A prompt that is blocked gets no candidate, and is paid for.
	}
	m, t := geminiMessage(joinChunks(parts)), c.beginTurn()
	m.ID, m.Model, m.StopReason = last.ID, cmp.Or(last.Model, scalar(c.start.Model)), why
	c.extend(t, m, last.Time.time())
	t.reply.Usage = used
}
