// Package claudecode reads the session files of Claude Code.
//
// Start with read.go, which goes through the lines. replies.go joins the lines of one reply, user.go decides who wrote
// a user message, and attachments.go keeps what the client attached. The client's wording is in internal/clients.
//
// This is the hot path of `agentlog stats`, so the reader reuses its buffers and decodes only the fields that it needs.
package claudecode
