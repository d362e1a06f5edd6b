package transcript

import (
	"cmp"
	"encoding/base64"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
)

// claudeAttachmentLine is a line for something that Claude Code put beside a message, such as a file that the user mentioned.
type claudeAttachmentLine struct {
	Attachment maybe[claudeAttachment] `json:"attachment"`
	// Rendered is what the model was sent. Only later versions record it.
	Rendered maybe[[]struct {
		Content atifText `json:"content"`
	}] `json:"rendered"`
}

// claudeAttachment has the fields of every type of attachment that is kept.
type claudeAttachment struct {
	Type      scalar `json:"type"`
	Filename  scalar `json:"filename"`
	Path      scalar `json:"path"`
	PlanPath  scalar `json:"planFilePath"`
	URI       scalar `json:"uri"`
	HookEvent scalar `json:"hookEvent"`

	Content       jsontext.Value `json:"content"`
	Snippet       jsontext.Value `json:"snippet"`
	PlanContent   jsontext.Value `json:"planContent"`
	AddedBlocks   jsontext.Value `json:"addedBlocks"`
	AddedLines    jsontext.Value `json:"addedLines"`
	Skills        jsontext.Value `json:"skills"`
	Memories      jsontext.Value `json:"memories"`
	Files         jsontext.Value `json:"files"`
	BlockingError jsontext.Value `json:"blockingError"`
	NewDate       jsontext.Value `json:"newDate"`
}

// addAttachment keeps an attachment as context, if the model saw it.
func (c *conversation) addAttachment(line *claudeAttachmentLine) {
	var seen eventlog.Content
	for _, message := range line.Rendered.value {
		seen = append(seen, message.Content.blocks...)
	}
	attachment := &line.Attachment.value
	if len(seen) == 0 {
		seen = attachment.shown()
	}
	if len(seen) > 0 && attachment.Type != "" {
		c.add(0, &eventlog.ContextAdded{Role: eventlog.RoleUser, Content: seen, Attachment: string(attachment.Type)})
	}
}

// shown is what the model saw of an attachment, without the client's wording around it. It is empty for bookkeeping,
// and for reminders such as plan mode's, whose text is not in the file.
func (a *claudeAttachment) shown() eventlog.Content {
	var body eventlog.Content
	switch a.Type {
	case "file":
		body = attachedFile(a.Content)
	case "directory", "selected_lines_in_ide", "skill_listing", "hook_additional_context", "mcp_resource", "task_reminder", "todo_reminder":
		body = attachedText(a.Content)
	case "nested_memory":
		body = attachedText(value{raw: a.Content}.member("content").raw)
	case "hook_success": // The output of any other hook is shown only to the user.
		if a.HookEvent == "SessionStart" || a.HookEvent == "UserPromptSubmit" {
			body = attachedText(a.Content)
		}
	case "edited_text_file", "plan_file_reference", "invoked_skills", "relevant_memories", "diagnostics", "hook_blocking_error",
		"mcp_instructions_delta", "deferred_tools_delta", "agent_listing_delta", "date_change":
		for _, field := range []jsontext.Value{
			a.Snippet, a.PlanContent, a.Skills, a.Memories, a.Files, a.BlockingError, a.AddedBlocks, a.AddedLines, a.NewDate,
		} {
			body = append(body, attachedText(field)...)
		}
	case "compact_file_reference", "pdf_reference", "opened_file_in_ide": // The model is told only of the file's name.
		return a.heading()
	}
	if len(body) == 0 {
		return nil
	}
	return slices.Concat(a.heading(), body)
}

func (a *claudeAttachment) heading() eventlog.Content {
	if name := cmp.Or(a.Filename, a.Path, a.PlanPath, a.URI); name != "" {
		return eventlog.Text("[" + string(a.Type) + ": " + string(name) + "]")
	}
	return eventlog.Text("[" + string(a.Type) + "]")
}

// attachedText reads a text or a list of texts. Any other value is kept as JSON.
func attachedText(raw jsontext.Value) (texts eventlog.Content) {
	items := []value{{raw: raw}}
	if raw.Kind() == '[' {
		items = items[0].elements()
	}
	for _, item := range items {
		switch item.raw.Kind() {
		case '"':
			texts = append(texts, eventlog.Text(textOf(item.raw))...)
		case '{', '[':
			texts = append(texts, eventlog.Text(compact(item.raw))...)
		default:
		}
	}
	return eventlog.Text(texts.Text())
}

// attachedFile reads what the Read tool gave for a file: a text, a notebook, an image or a PDF.
func attachedFile(raw jsontext.Value) eventlog.Content {
	file := value{raw: raw}.member("file")
	data, err := base64.StdEncoding.DecodeString(textOf(file.member("base64").raw))
	if err != nil || len(data) == 0 {
		return slices.Concat(attachedText(file.member("content").raw), attachedText(file.member("cells").raw))
	}
	return eventlog.Content{{Media: &eventlog.Media{Type: cmp.Or(textOf(file.member("type").raw), "application/pdf"), Data: data}}}
}

// isAttachment reports whether an event holds an attachment. The first release imported none.
func isAttachment(body eventlog.Body) bool {
	added, ok := body.(*eventlog.ContextAdded)
	return ok && added.Attachment != ""
}
