// Package gemini reads the contents, requests and responses of the Gemini API, and the session files of Gemini CLI.
//
// content.go decodes the parts that both use, and api.go reads the API's forms. cli.go collects the latest state of
// each message in a session file, and cli_session.go converts those. The client's wording is in internal/clients.
package gemini
