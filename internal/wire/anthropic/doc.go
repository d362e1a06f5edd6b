// Package anthropic is the wire format of Anthropic's Messages API.
//
// [NewRequest] builds the body of a request, and [NewAssembler] builds a reply from the events of a response.
// [ThinkingSupport] describes the ways in which a model can be asked to think. See package wire for how the parts fit.
package anthropic

const (
	// Path is the path of the API below the server's root.
	Path = "v1/messages"
	// Version is the value of the Anthropic-Version header for which this package is written.
	Version = "2026-10-21"

	// stateProvider marks the opaque state that came from this API.
	stateProvider = "anthropic"
)
