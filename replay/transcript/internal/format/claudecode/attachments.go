package claudecode

import (
	"cmp"
	"encoding/base64"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/chatmsg"
	"github.com/agentlog/agentlog/internal/jsonscan"
	"github.com/agentlog/agentlog/internal/loose"
	"github.com/agentlog/agentlog/replay/transcript/internal/convo"
)

// attachmentLine is a line for something that Claude Code put beside a message, such as a file that the user mentioned.
type attachmentLine struct {
	Attachment loose.Maybe[attachmentFields] `json:"attachment"`
	// Rendered is what the model was sent. Only later versions record it.
	Rendered loose.Maybe[[]struct {
		Content chatmsg.PlainContent `json:"content"`
	}] `json:"rendered"`
}

// attachmentFields has the fields of every type of attachment that is kept.
type attachmentFields struct {
	Type      loose.Scalar `json:"type"`
	Filename  loose.Scalar `json:"filename"`
	Path      loose.Scalar `json:"path"`
	PlanPath  loose.Scalar `json:"planFilePath"`
	URI       loose.Scalar `json:"uri"`
	HookEvent loose.Scalar `json:"hookEvent"`

	Content       jsonscan.Value `json:"content"`
	Snippet       jsonscan.Value `json:"snippet"`
	PlanContent   jsonscan.Value `json:"planContent"`
	AddedBlocks   jsonscan.Value `json:"addedBlocks"`
	AddedLines    jsonscan.Value `json:"addedLines"`
	Skills        jsonscan.Value `json:"skills"`
	Memories      jsonscan.Value `json:"memories"`
	Files         jsonscan.Value `json:"files"`
	BlockingError jsonscan.Value `json:"blockingError"`
	NewDate       jsonscan.Value `json:"newDate"`
}

// addAttachment keeps an attachment as context, if the model saw it.
func addAttachment(c *convo.Conversation, line *attachmentLine) {
	var seen eventlog.Content
	for _, message := range line.Rendered.Value {
		seen = append(seen, message.Content.Blocks...)
	}
	attachment := &line.Attachment.Value
	if len(seen) == 0 {
		seen = attachment.shown()
	}
	if len(seen) > 0 && attachment.Type != "" {
		c.Add(0, &eventlog.ContextAdded{Role: eventlog.RoleUser, Content: seen, Attachment: string(attachment.Type)})
	}
}

// shown returns what the model saw of an attachment, without the client's wording around it. It returns nothing for
// bookkeeping, or for a reminder such as plan mode's, whose text is not in the file.
func (a *attachmentFields) shown() eventlog.Content {
	var body eventlog.Content
	switch a.Type {
	case "file":
		body = attachedFile(a.Content)
	case "directory", "selected_lines_in_ide", "skill_listing", "hook_additional_context", "mcp_resource", "task_reminder", "todo_reminder":
		body = attachedText(a.Content)
	case "nested_memory":
		body = attachedText(a.Content.Member("content"))
	case "hook_success": // The output of any other hook is shown only to the user.
		if a.HookEvent == "SessionStart" || a.HookEvent == "UserPromptSubmit" {
			body = attachedText(a.Content)
		}
	case "edited_text_file", "plan_file_reference", "invoked_skills", "relevant_memories", "diagnostics", "hook_blocking_error",
		"mcp_instructions_delta", "deferred_tools_delta", "agent_listing_delta", "date_change":
		for _, field := range []jsonscan.Value{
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

func (a *attachmentFields) heading() eventlog.Content {
	if name := cmp.Or(a.Filename, a.Path, a.PlanPath, a.URI); name != "" {
		return eventlog.Text("[" + string(a.Type) + ": " + string(name) + "]")
	}
	return eventlog.Text("[" + string(a.Type) + "]")
}

// attachedText reads a text or a list of texts. Any other value is kept as JSON.
func attachedText(v jsonscan.Value) (texts eventlog.Content) {
	items := []jsonscan.Value{v}
	if v.Kind() == '[' {
		items = slices.Collect(v.Elements())
	}
	for _, item := range items {
		switch item.Kind() {
		case '"':
			texts = append(texts, eventlog.Text(item.Text())...)
		case '{', '[':
			texts = append(texts, eventlog.Text(loose.Compact(item.Raw()))...)
		default:
		}
	}
	return eventlog.Text(texts.Text())
}

// attachedFile reads what the Read tool gave for a file: a text, a notebook, an image or a PDF.
func attachedFile(v jsonscan.Value) eventlog.Content {
	file := v.Member("file")
	data, err := base64.StdEncoding.DecodeString(file.Member("base64").Text())
	if err != nil || len(data) == 0 {
		return slices.Concat(attachedText(file.Member("content")), attachedText(file.Member("cells")))
	}
	return eventlog.Content{{Media: &eventlog.Media{Type: cmp.Or(file.Member("type").Text(), "application/pdf"), Data: data}}}
}
