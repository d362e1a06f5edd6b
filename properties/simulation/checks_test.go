package simulation

// check names a rule that every run is held to. docs/figures.md says what they require.
type check string

const (
	foldsAgree          check = "folds-agree"
	nothingLost         check = "nothing-lost"
	durableBeforeEffect check = "durable-before-effect"
	oneCommitPerInput   check = "one-commit-per-input"
	storedOnce          check = "stored-once"
	oneDriver           check = "one-driver"
	nothingAfterStop    check = "nothing-after-stop"
	oneOutcome          check = "one-outcome"
	callOrder           check = "call-order"
	noRepeatedWrite     check = "no-repeated-write"
	stableKeys          check = "stable-keys"
	truthfulOutcome     check = "truthful-outcome"
	rejectedStaysOut    check = "rejected-stays-out"
	argumentsAsWritten  check = "arguments-as-written"
	requestIsRebuilt    check = "request-is-rebuilt"
	unknownIsNotZero    check = "unknown-is-not-zero"
	policyHolds         check = "policy-holds"
	replaysExactly      check = "replays-exactly"
	replayIsInert       check = "replay-is-inert"
	timeNeverGoesBack   check = "time-never-goes-back"
	knownErrors         check = "known-errors"
	settles             check = "settles"
	noLeak              check = "no-leak"
)
