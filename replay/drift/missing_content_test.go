package drift_test

import (
	"testing"

	"github.com/agentlog/agentlog/replay/drift"
	"github.com/agentlog/agentlog/replay/source"
	"github.com/agentlog/agentlog/runtime"
)

func TestATraceWithoutContentIsNotSentToAModel(t *testing.T) {
	set := must(source.Find(t.Context(), "../transcript/testdata/otlp/genai-pydantic-no-content.jsonl"))
	model := seeing(script(say("Done.")), func(runtime.Request) { t.Error("the model was asked") })
	report, _, err := drift.Run(t.Context(), set, drift.Options{Model: model})
	equal(t, "the gaps", must(report, err).Sessions[0].Gaps,
		[]string{"its messages or arguments are not recorded in full, so its requests cannot be made again"})
}
