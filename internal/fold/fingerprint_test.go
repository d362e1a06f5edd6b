package fold_test

import (
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
)

func TestAFingerprintIgnoresHowTextIsEscaped(t *testing.T) {
	of := func(args string) uint64 {
		return (&fold.Call{ToolCall: eventlog.ToolCall{Tool: "write", Args: args}}).Fingerprint()
	}
	plain := `{"b\n":"<é/` + "\x7f\u2028" + `\b\f\n\r\t\"\\","a":1}`
	for _, same := range []string{
		`{"a": 1.0, "b\u000a": "\u003c\u00e9/\u007f\u2028\u0008\u000c\u000a\u000d\u0009\u0022\u005c"}`,
		strings.Replace(plain, "/", `\/`, 1),
	} {
		if of(same) != of(plain) {
			t.Errorf("%s differs from %s", same, plain)
		}
	}
	if of(strings.Replace(plain, `\t`, `\\t`, 1)) == of(plain) {
		t.Error("a tab is taken for a backslash and a t")
	}
}
