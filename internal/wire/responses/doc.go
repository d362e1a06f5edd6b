// Package responses is the wire format of OpenAI's Responses API. Nothing is stored at the provider, so each request holds
// the whole history, with the model's reasoning in encrypted form.
//
// [NewRequest] builds the body of a request, and [NewAssembler] builds a reply from the events of a response. See package
// wire for how the parts fit.
package responses

const (
	// Path is the path of the API below a base URL that ends with the version, such as /v1.
	Path = "responses"

	// stateProvider marks the opaque state that came from this API.
	stateProvider = "openai-responses"
)
