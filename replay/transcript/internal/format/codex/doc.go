// Package codex reads the rollout files of Codex.
//
// Start with read.go, which goes through the lines. meter.go gives each count of tokens to its reply, user.go decides
// who wrote a user message, and identity.go lets a fork's copies be recognised. The client's wording is in
// internal/clients.
package codex
