package clients

// The names of the formats, as they are stored in a session's origin.
const (
	OpenAIChat        = "openai-chat"
	AnthropicMessages = "anthropic-messages"
	ClaudeCode        = "claude-code"
	TauBench          = "tau-bench"
	Tau2Bench         = "tau2-bench"
	SWEAgent          = "swe-agent"
	MiniSWEAgent      = "mini-swe-agent"
	Codex             = "codex"
	OpenAIResponses   = "openai-responses"
	ATIF              = "atif"
	OTLP              = "otlp"
	GeminiContents    = "gemini-contents"
	GeminiCLI         = "gemini-cli"
)
