// Package proptest tests that an agent keeps an invariant whatever its model does. [Check] puts a scripted, careless model
// in the place of the agent's own, runs the real tools, hooks and policy through many generated sessions with people and
// crashes in them, and shrinks a session that breaks the invariant until it is short.
//
// docs/recipes/properties.md has the manual.
package proptest

// A case is a plan (plan.go), which is drawn in full before it runs (generate.go, arguments.go). A run (run.go) plays the
// people and restarts the process, while a stage (stage.go) plays the model, causes the crashes and follows the log
// (follow.go). turns.go orders concurrent calls. A failure is shrunk (shrink.go), and then told and saved (report.go).
