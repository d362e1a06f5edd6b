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

// Listing is what a model's maker publishes about it: its list prices and its context window.
type Listing struct {
	Model string `json:"model"`
	// Date is the day on which the prices held, such as 2026-08-19.
	Date  string `json:"date"`
	Rates Rates  `json:"rates"`
	// Long, if it is set, prices the whole of a request whose prompt has more than LongAbove tokens.
	Long      *Rates `json:"long,omitempty"`
	LongAbove int64  `json:"long_above,omitempty"`
	// Window is the most tokens that a prompt can have.
	Window int64 `json:"window,omitempty"`
}

// Rates are the prices of a million tokens of each kind.
type Rates struct {
	Input        Money `json:"input"`
	Output       Money `json:"output"`
	CacheRead    Money `json:"cache_read"`
	CacheWrite   Money `json:"cache_write"`
	CacheWrite1h Money `json:"cache_write_1h"`
}
