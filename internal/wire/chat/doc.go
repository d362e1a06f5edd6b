// Package chat is the wire format of OpenAI's Chat Completions API, with the extensions and quirks of the many servers
// that copy it.
//
// [NewRequest] builds the body of a request, and [NewAssembler] builds a reply from the chunks of a response. See package
// wire for how the parts fit.
package chat

const (
	// Path is the path of the API below a base URL that ends with the version, such as /v1.
	Path = "chat/completions"

	// stateProvider marks the opaque state that came from this API.
	stateProvider = "openai-chat"
)
