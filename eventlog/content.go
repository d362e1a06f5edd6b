package eventlog

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

// Role says who a message is from.
type Role string

// The roles. A RoleTool message holds the results of one turn's calls, in call order.
const (
	RoleSystem    Role = "system"
	RoleUser      Role = "user"
	RoleAssistant Role = "assistant"
	RoleTool      Role = "tool"
)

// Message is one entry of the history that a model sees.
type Message struct {
	Role    Role    `json:"role"`
	Content Content `json:"content"`
}

// Masked is the text that replaces a secret.
const Masked = "[masked secret]"

// Content is an ordered list of blocks.
type Content []Block

// Text returns content of one text block, or none for the empty string.
func Text(text string) Content {
	if text == "" {
		return nil
	}
	return Content{{Text: text}}
}

// Text joins the text blocks with line breaks.
func (c Content) Text() string {
	if len(c) == 1 {
		return c[0].Text
	}
	var texts []string
	for _, b := range c {
		if b.Text != "" {
			texts = append(texts, b.Text)
		}
	}
	return strings.Join(texts, "\n")
}

// Calls returns the tool calls, in order.
func (c Content) Calls() []ToolCall {
	var calls []ToolCall
	for _, b := range c {
		if b.Call != nil {
			calls = append(calls, *b.Call)
		}
	}
	return calls
}

// Block is one piece of content. One field is set, and Opaque may stand beside it.
type Block struct {
	Text      string      `json:"text,omitempty"`
	Reasoning *Reasoning  `json:"reasoning,omitempty"`
	Call      *ToolCall   `json:"call,omitempty"`
	Result    *ToolResult `json:"result,omitempty"`
	Media     *Media      `json:"media,omitempty"`
	Opaque    *Opaque     `json:"opaque,omitempty"`
}

// Reasoning is a model's thinking.
type Reasoning struct {
	Text string `json:"text,omitempty"`
	// Redacted is set when the provider withheld the text, and sent only the block's [Opaque].
	Redacted bool `json:"redacted,omitempty"`
}

// Opaque is a provider's own state. Beside another field, it is that block's signature. Alone, it is a block that only
// the provider understands. It is sent back unchanged, and never to another provider.
type Opaque struct {
	Provider string `json:"provider"`
	Data     string `json:"data"`
	// MediaDigest identifies how images and files were changed in the request that this reasoning answered, since a
	// signature holds only while they are sent in the same way. It is empty if none was changed.
	MediaDigest string `json:"media_digest,omitempty"`
}

// ToolCall is a model's request to run a tool.
type ToolCall struct {
	// ID is assigned when the reply is committed, and is unique. A model leaves it empty.
	ID string `json:"id,omitempty"`
	// ProviderID is the model's own id for the call. It may be empty, or repeat.
	ProviderID string `json:"provider_id,omitempty"`
	Tool       string `json:"tool"`
	// Args is the JSON text as the model wrote it, valid or not.
	Args string `json:"args"`
}

// Digest identifies the tool and the text of the arguments, which is what a person approves.
func (c ToolCall) Digest() string {
	sum := sha256.Sum256([]byte(c.Tool + " " + c.Args))
	return fmt.Sprintf("%x", sum[:16])
}

// Outcome is how a tool call ended. Every call gets exactly one.
type Outcome string

// The outcomes.
const (
	OutcomeOK      Outcome = "ok"
	OutcomeError   Outcome = "error"   // it ran and failed
	OutcomeNotRun  Outcome = "not_run" // it was denied, or the session stopped first
	OutcomeRefused Outcome = "refused" // a person would not let it run
	OutcomeUnknown Outcome = "unknown" // it may or may not have taken effect
)

// Ran reports whether the call was, or may have been, executed.
func (o Outcome) Ran() bool { return o == OutcomeOK || o == OutcomeError || o == OutcomeUnknown }

// ToolResult is what a model is told about one of its calls.
type ToolResult struct {
	Call    string  `json:"call"`
	Outcome Outcome `json:"outcome"`
	Content Content `json:"content,omitempty"`
}

// Media is an image or a file, given by its bytes or by a URL.
type Media struct {
	Type string `json:"type,omitempty"` // a MIME type, such as image/png
	Name string `json:"name,omitempty"`
	URL  string `json:"url,omitempty"`
	Data []byte `json:"data,omitempty"`
}
