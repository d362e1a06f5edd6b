package explain

import (
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay/drift"
	"github.com/agentlog/agentlog/replay/explain/internal/search"
)

// Verdict is what a search for the cause of a call came to.
type Verdict string

// The verdicts.
const (
	// Found means that the call comes with only the parts of the report, and needs each of them there.
	Found = Verdict(search.Found)
	// NotReproduced means that the call came in less than a quarter of the answers to the whole context.
	NotReproduced = Verdict(search.NotReproduced)
	// Regardless means that the call comes about as often whatever is left out.
	Regardless = Verdict(search.Regardless)
	// Unclear means that no few parts account for the call beyond chance.
	Unclear = Verdict(search.Unclear)
	// Stopped means that a cap, a fault or the end of ctx stopped the search.
	Stopped = Verdict(search.Stopped)
	// Estimated is the verdict of a dry run.
	Estimated Verdict = "estimated"
)

// These kinds are only for a [Part]. A description is that of a tool which every request must define.
const (
	KindTool        Kind = "tool"
	KindDescription Kind = "description"
)

// WhyReport is what [Why] has learned of a call.
type WhyReport struct {
	Session  string `json:"id"`
	Turn     int    `json:"turn"`
	Imported bool   `json:"imported"`
	// Model was asked, with Settings.
	Model    string            `json:"model"`
	Settings eventlog.Settings `json:"settings"`
	Call     WhyCall           `json:"call"`
	// Parts is how many parts the context has.
	Parts int `json:"parts"`
	// Notes say how the requests differ from the recorded one, and what else weakens the result.
	Notes []string `json:"notes"`

	Verdict Verdict `json:"verdict"`
	// StoppedBy says what stopped the search, if something did.
	StoppedBy string `json:"stopped_by,omitzero"`
	// Causes are the parts that the call needs for what they say. Suppliers are needed only for their Values: the call
	// still came when nothing else was left of them. Both are empty unless the verdict is [Found].
	Causes    []Part `json:"causes"`
	Suppliers []Part `json:"suppliers"`
	// Suspects are the parts that an unfinished or unclear search points to. They have not stood the check.
	Suspects []Part `json:"suspects"`
	// Necessary is set if the call came less often Without than with the Whole context, beyond chance. If it is not,
	// other parts may bring the call about too.
	Necessary bool `json:"necessary"`
	// KeptSetup is set if the call came with no context at all, but not with the prompt and the tools alone. They were
	// then kept in every request, and only the messages were searched.
	KeptSetup bool `json:"kept_setup"`

	// Whole is how often the call came with the whole context, and Bare with no part of it. Only is with nothing but the
	// causes and the suppliers. Without is with everything but the causes, or but the suppliers if there is no cause.
	Whole   Rate `json:"whole"`
	Bare    Rate `json:"bare"`
	Only    Rate `json:"only"`
	Without Rate `json:"without"`
	// OtherArguments counts the answers to the whole context that called the tool, but did not count as the call.
	OtherArguments int `json:"other_arguments"`
	// Instead is the start of the first answer to the whole context that lacked the call: its calls, or else its words.
	Instead string `json:"instead,omitzero"`

	// Estimate is set by a dry run, and Spent by any other.
	Estimate *WhyEstimate `json:"estimate,omitzero"`
	Spent    *drift.Spent `json:"spent,omitzero"`
}

// WhyCall is the recorded call, and what counts as the same call.
type WhyCall struct {
	// Position is the call's place in its reply, from 1.
	Position int    `json:"position"`
	Tool     string `json:"tool"`
	Args     string `json:"args"`
	// When is the condition that a call must meet. Without one, it must be of the same tool, and equal in the arguments at
	// the paths Equal. Those at Prose may differ, but if Equal is empty, half of their words must recur.
	When  string   `json:"when,omitzero"`
	Equal []string `json:"equal"`
	Prose []string `json:"prose"`
}

// Part is what can be left out of a request: a paragraph of the prompt, a tool, a message, or a call with its result.
type Part struct {
	Kind Kind `json:"kind"`
	// Event and Turn are those of a message or a result. Paragraph counts those of the prompt, from 1.
	Event     uint64 `json:"event,omitzero"`
	Turn      int    `json:"turn,omitzero"`
	Paragraph int    `json:"paragraph,omitzero"`
	// Tool is set for a tool, a description and a result. Args are those of a result's call.
	Tool string `json:"tool,omitzero"`
	Args string `json:"args,omitzero"`
	// Text is the part's text, less its middle if it is long.
	Text string `json:"text"`
	// Values are those of the explained call's arguments that the part has.
	Values []string `json:"values,omitempty"`
}

// Rate counts the answers to one request, and those among them in which the call came.
type Rate struct {
	Came  int `json:"came"`
	Asked int `json:"asked"`
}

// WhyEstimate is what a search is expected to take, since its questions depend on the answers.
type WhyEstimate struct {
	// Calls is about what it takes to find two parts if the model seldom strays. MostCalls bounds any search, apart from
	// its retries.
	Calls     int `json:"calls"`
	MostCalls int `json:"most_calls"`
	// Kept counts the stored answers, which the other figures do not allow for.
	Kept int `json:"answers_kept"`
	// The tokens and CostUSD are for Calls, and MostCostUSD is for MostCalls. They assume that each request has the whole
	// context, that nothing is cached, and that replies are as long as the recorded one. A cost is nil without a price.
	InputTokens  int64    `json:"input_tokens"`
	OutputTokens int64    `json:"output_tokens"`
	CostUSD      *float64 `json:"cost_usd"`
	MostCostUSD  *float64 `json:"most_cost_usd"`
}
