package modelserver

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/internal/pricing"
)

const minThinking = 1024

// checkSettings checks a request against the rules of the whole API, and against those of its model if that is Claude.
// The refusals use the real API's words, because clients match on them.
func (r *anthropicRequest) checkSettings(betas string) error {
	budgeted := r.Thinking.Type == "enabled"
	switch {
	case r.MaxTokens == nil || *r.MaxTokens < 0:
		return errors.New("max_tokens is required, and cannot be negative")
	case budgeted && r.Thinking.Budget < minThinking:
		return fmt.Errorf("thinking.enabled.budget_tokens: Input should be greater than or equal to %d", minThinking)
	case budgeted && *r.MaxTokens <= r.Thinking.Budget && !strings.Contains(betas, "interleaved-thinking"):
		return errors.New("max_tokens must be above the thinking budget")
	case budgeted && r.forcesCall():
		return errors.New("thinking may not be enabled when tool_choice forces tool use")
	case r.Output.Effort != "" && !slices.Contains(pricing.ClaudeEfforts, r.Output.Effort):
		return fmt.Errorf("output_config.effort: Input should be one of %s", pricing.ClaudeEfforts)
	case r.ToolChoice.Type == "tool" && !slices.ContainsFunc(r.Tools, func(t anthropicTool) bool { return t.Name == r.ToolChoice.Name }):
		return missingTool(r.ToolChoice.Name)
	}
	claude := pricing.ClaudeOf(r.Model)
	if err := r.checkSampling(1); err != nil || claude == nil {
		return err
	}
	if most := pricing.MaxOutput(r.Model); most > 0 && *r.MaxTokens > most && !strings.Contains(betas, "output-128k") {
		return fmt.Errorf("max_tokens: %d > %d, which is the maximum allowed number of output tokens for %s", *r.MaxTokens, most, r.Model)
	}
	return cmp.Or(r.checkThinking(claude), r.checkClaudeSampling(claude))
}

func (r *anthropicRequest) forcesCall() bool {
	return r.ToolChoice.Type == "any" || r.ToolChoice.Type == "tool"
}

func (r *anthropicRequest) checkThinking(c *pricing.Claude) error {
	switch effort := r.Output.Effort; {
	case r.Thinking.Type == "adaptive" && !c.Adaptive:
		return errors.New("adaptive thinking is not supported on this model")
	case r.Thinking.Type == "enabled" && !c.Budget:
		return errors.New(`"thinking.type.enabled" is not supported for this model`)
	case effort != "" && len(c.Efforts) == 0:
		return errors.New("this model does not support the effort parameter")
	case effort != "" && !slices.Contains(c.Efforts, effort):
		return fmt.Errorf("this model does not support effort level '%s'", effort)
	case r.forcesCall() && !c.ForcedTool:
		return errors.New(`tool_choice: type "tool" and "any" are not supported for this model`)
	}
	return nil
}

func (r *anthropicRequest) checkClaudeSampling(c *pricing.Claude) error {
	const minTopP = 0.95 // while the model thinks
	temperature, topP := *cmp.Or(r.Temperature, new(1.0)), *cmp.Or(r.TopP, new(1.0))
	thinks := r.Thinking.Type == "enabled" || r.Thinking.Type == "adaptive"
	switch {
	case !c.Sampling && (temperature != 1 || topP != 1 || r.TopK != nil):
		return errors.New("temperature, top_p and top_k are not supported for this model")
	case !c.BothSamplings && r.Temperature != nil && r.TopP != nil:
		return errors.New("temperature and top_p cannot both be specified for this model")
	case thinks && (temperature != 1 || topP < minTopP || r.TopK != nil):
		return errors.New("when thinking is enabled, temperature may only be 1, top_p must be at least 0.95, and top_k must be unset")
	}
	return nil
}
