package eventlog

// Provider says who serves a model.
type Provider struct {
	// Name is as in OpenTelemetry's gen_ai.provider.name, such as anthropic, openai or aws.bedrock.
	Name string `json:"name,omitempty"`
	// Host and Port are those of the server.
	Host string `json:"host,omitempty"`
	Port int    `json:"port,omitempty"`
	// Streams is set if the server is asked to stream its replies.
	Streams bool `json:"streams,omitempty"`
}
