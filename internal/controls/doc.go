// Package controls compiles a policy, and holds the controls that it configures.
//
// A control is a pure function of a session's state. The runtime asks the controls at each gate, which is a point at
// which a session may be held back, and a backtest asks the same ones at each gate of a recording. Start at gate.go.
//
//	Gate                 Is asked                        Controls
//	Policy.AtContext     before a turn                   context.go, with package window
//	Policy.AtTurn        before a turn                   budget*.go, drift*.go
//	Policy.AtRequest     before a request to a model     budget_output.go
//	Policy.AtCall        about each call of a reply      rules*.go with package when, drift*.go, children.go, budget*.go
//	Policy.AtStart       just before that call starts    start.go asks the rules, drift and the time budget again
//	Policy.AtFailure     after a model's error           retry*.go
//
// A child also answers to its ancestors' policies (ancestors.go), so a control that applies to descendants takes a
// subject.Subject, which stands for the session or for an ancestor. The limits on all sessions together need state of
// their own: system.go only reads them, and package meter enforces them.
//
// # Adding a control
//
// A new budget is a field of budget, a row in its Check method, and a stop reason, which [Policy.Exhausted] must know.
// A new drift control is a field of drift, a type with a detect method, and a row in drift.detectors. A new name or
// function for conditions goes in package when. Anything else is a new section of the file:
//
//  1. Give it a file with a struct for its keys and a Check method, and add it as a field of the type file. If the
//     field is a pointer, add it to dropEmpty too.
//  2. Call it from its gate, and through askAncestors if it binds children. If the session lacks data that it needs,
//     say so in [Judgement.Missing].
//  3. If it counts calls, also call it from judgeAgain in start.go, where the scope has the other calls of the reply.
//     A compaction empties State.Ran unless ruleReadingCalls names a control, so name it there, or else keep a count in
//     package fold. A control that counts only the calls of one reply reads State.Batch, and needs neither.
//     The state has no times of past calls, so a control that needs those adds them to package fold.
//  4. Name it by the path of its key in [Policy.Controls], and in [Policy.LimitsCalls] or [Policy.LimitsTurns] if it
//     rules there.
//  5. If it restricts a session, add it to restricted and isLimit in package merge, which pick the stricter of two
//     values.
//
// A key that is left out must change nothing, or stored sessions would no longer replay.
//
// Users see a [Policy] as a policy.Policy, which can only be read, printed and edited. Convert between the two with
// (*policy.Policy)(p) and (*controls.Policy)(p).
package controls
