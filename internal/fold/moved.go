package fold

import (
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/tokencount"
)

//go:fix inline
func Tokens(text string) int { return tokencount.Text(text) }

//go:fix inline
func ContentTokens(content eventlog.Content) int { return tokencount.Content(content) }

//go:fix inline
func TextTokens(prompt string, tools []eventlog.ToolDef, messages []eventlog.Message) int {
	return tokencount.RequestText(prompt, tools, messages)
}

//go:fix inline
func SetupTokens(prompt string, tools []eventlog.ToolDef) int { return tokencount.Setup(prompt, tools) }

//go:fix inline
func Beginning(text string, tokens int) string { return tokencount.Prefix(text, tokens) }

//go:fix inline
func Ends(text string, tokens int) (string, string) { return tokencount.Ends(text, tokens) }

//go:fix inline
func Excerpt(text string, tokens int) string { return tokencount.Excerpt(text, tokens) }
