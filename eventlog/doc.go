// Package eventlog is the vocabulary of an agent session, its encoding, and the log that keeps it.
//
// A session is a stream of immutable events. An [Input] came from outside the runtime, and a [Decision] is what the
// runtime made of it. [Seal] encodes events into records that are linked by a SHA-256 chain. A [Log] stores records
// without looking inside them, so every backend holds the same bytes and hashes.
//
// [Open] returns a log in one bbolt file, and [Attach] reaches that file from other processes. With [Share], several
// processes drive sessions in one file. Package postgres keeps a log in a database. [Append] and [Events] write and read
// events on any of them.
//
// # The events
//
// A session begins with [Started]. A turn with one tool call is then:
//
//	TurnBegan  ModelAsked                              the model is called
//	ModelReplied  ReplyCommitted  Ruled  CallStarted   the tool runs
//	ToolReturned  TurnEnded
//
// The others, by subject:
//
//   - Messages: [UserSpoke], [ContextAdded], [Labelled], [Noted].
//   - Drivers: [Claimed], [AgentChanged], [Woke], [Released], [Paused], [Ended], [Forked].
//   - Model calls: [ModelFailed], [Retried], [ReplyRejected], [SentBack], [UsageReported].
//   - Tool calls: [CallHeld], [CallCleared], [CallDeferred], [CallDoubted], [CallClosed].
//   - Calls that wait: [CallSuspended], [CallCompleted], [InterimReplied].
//   - The agent's own code: [CheckAsked], [Checked].
//   - People's requests: [ApprovalGiven], [DoubtResolved], [PauseRequested], [Resumed], [StopRequested], [Amended],
//     [Struck], [FactJudged].
//   - The context: [Clipped], [Compacted], [AuxCallBegan], [AuxCallFailed], [Reviewed], [HistoryEdited].
//   - Guarded sessions: [ReplyExtended], [TranscriptRead].
//   - Shared limits: [Throttled], [Admitted].
//   - Children: [HandedOver], [Bounded], [ChildReported], [ChildMoved], [CallsCounted].
//   - The log's own streams: [KillSwitched], [Remembered], [Forgot], [Pruned].
//
// # Changing the vocabulary
//
// Kinds and field tags are permanent. A new field is optional, and its zero value means what its absence meant before.
// There are no floats and no third-party types. An event that an older reader must not act on without understanding it
// says so in [Event.Needs].
package eventlog
