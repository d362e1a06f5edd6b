// Package setup puts the guard's hook into the settings of Claude Code or Codex, takes it out again, and finds out
// whether the client will run it.
//
// A [Target] is one client's settings for the user or for one project. hook.go spells the hook's entries, settings.go
// and jsonedit.go change a file's text, and install.go writes it. What is known of each installation is kept in the
// user's state folder (record.go), where the guard keeps the agent from changing it.
package setup
