// Package modelclient implements [runtime.Model] for the wire formats in package wire. It uses no SDK.
//
// [Anthropic], [Chat] and [Responses] make a model from a [Config]. By default the model sends its requests with net/http,
// which is what the command does. The public adapters in runtime/model wrap the same models, and give them a [Transport]
// that sends through the provider's SDK.
//
// One reply passes through these steps, starting at reply in client.go:
//
//  1. The history is shaped for the format. If the server refuses its images, it is shaped again with fewer.
//  2. anthropic.go or openai.go builds the request. If the server refuses its limit on output or the form of its thinking,
//     they send an adjusted one, and remember what worked.
//  3. exchange.go posts the request, reads the reply under an idle timeout, and classifies any error.
//  4. Package probe checks that a local server did not silently drop a part of the request.
//
// Nothing here retries after a failure; the runtime does that. environment.go decides which servers may be sent the
// credentials that the environment holds.
package modelclient
