// Package traces reads OpenTelemetry traces that follow the GenAI conventions or OpenInference. Package otlp decodes
// the spans, and this package takes four steps:
//
//   - spans.go finds the operations, which are the spans of model requests, tools and agents. attributes.go,
//     messages.go and parts.go read what each one holds.
//   - duplicates.go merges the operations that two instrumentations both recorded.
//   - threads.go sorts the operations into threads, one for each session.
//   - turns.go converts each thread to a conversation. history.go finds what is new in a request, and calls.go matches
//     calls with the spans of their tools.
package traces
