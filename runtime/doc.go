// Package runtime runs an agent so that its every action is an event in a log.
//
// An [Agent] is a [Model], a prompt, a policy, and tools made with [Func]. [Open] gives a [Runtime] for it, and
// [Runtime.Send] has a session answer a message. An [Operator] approves, pauses, amends and cancels sessions, in this
// process or another.
//
// # The loop
//
// The model reasons, and the runtime keeps the boundaries. Its loop is
//
//	input -> Apply -> (Decide, Apply) until nothing is left -> append it all -> start effects -> next input
//
// so a model call or a tool starts only once the event that asks for it is durable.
// Deciding is pure, which is what lets package replay run the same loop on a recording.
//
// # Crashes
//
// A call that started and has no outcome is in doubt. It runs again only if its tool is a [Read] or [Idempotent].
// Any other is settled by its [Reconcile] check, or waits for [Operator.Resolve].
//
// # Options
//
// Each kind of option has its own type: [Option] for [Open], [ToolOption] for a tool, [SendOption] for a message,
// and [RequestOption] for an operator's request.
package runtime
