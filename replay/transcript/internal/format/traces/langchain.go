package traces

import (
	"cmp"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/internal/loose"
)

// langChainResult is the ToolMessage that instrumentation records in place of what a LangChain tool returned.
type langChainResult struct {
	Content jsontext.Value `json:"content"`
	CallID  loose.Scalar   `json:"tool_call_id"`
}

// unwrapLangChain takes a call's id, arguments and result out of the objects that LangChain's callbacks are given.
func (r *toolRun) unwrapLangChain() {
	input, _ := jsonText[struct {
		Text   *string         `json:"input_str"`
		Inputs jsontext.Value  `json:"inputs"`
		Kwargs langChainResult `json:"kwargs"`
	}](r.call.Args)
	if input.Text != nil && input.Inputs.Kind() == '{' {
		r.call.Args, r.call.ProviderID = loose.Compact(input.Inputs), cmp.Or(r.call.ProviderID, string(input.Kwargs.CallID))
	}
	output, _ := jsonText[struct {
		Data   langChainResult `json:"data"` // OpenInference
		Output struct {
			Kwargs langChainResult `json:"kwargs"`
		} `json:"output"` // OpenLLMetry
	}](r.result.Text())
	for _, m := range []langChainResult{output.Data, output.Output.Kwargs} {
		if m.CallID != "" {
			r.result, r.call.ProviderID = responseOf(m.Content), cmp.Or(r.call.ProviderID, string(m.CallID))
		}
	}
}
