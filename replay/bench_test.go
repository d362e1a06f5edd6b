package replay_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/replay/source"
	"github.com/agentlog/agentlog/replay/transcript"
	"github.com/agentlog/agentlog/runtime/policy"
)

// longTranscript is a Claude Code session that was never compacted. Each result has so many lines of 60 bytes.
func longTranscript(turns, lines int) []byte {
	var text strings.Builder
	say := func(role, message string) {
		fmt.Fprintf(&text, `{"type":%q,"sessionId":"long","uuid":"u%d","message":{"role":%[1]q,%[3]s}}`+"\n", role, text.Len(), message)
	}
	result := strings.Repeat(`func (s *Server) port() int { return cfg.Port + 8080 } // a\n`, lines)
	for turn := range turns {
		if turn%20 == 0 {
			say("user", fmt.Sprintf(`"content":"Ann.Lee7 asks for step %d."`, turn))
		}
		say("assistant", fmt.Sprintf(`"id":"m%d","content":[{"type":"tool_use","id":"t%[1]d","name":"Bash","input":{"command":"cat f%[1]d"}}]`, turn))
		say("user", fmt.Sprintf(`"content":[{"type":"tool_result","tool_use_id":"t%d","content":"%sAnn.Lee7"}]`, turn, result))
	}
	return []byte(text.String())
}

// BenchmarkContextBacktest takes about the same time for a turn, however many there are.
func BenchmarkContextBacktest(b *testing.B) {
	for _, strategy := range []string{"drop", "summarize", "reset"} {
		for _, turns := range []int{1000, 4000, 16000} {
			b.Run(fmt.Sprint(strategy, "/", turns), func(b *testing.B) {
				path := filepath.Join(b.TempDir(), "long.jsonl")
				if err := os.WriteFile(path, longTranscript(turns, 10), 0o600); err != nil {
					b.Fatal(err)
				}
				p := must(policy.Parse([]byte("default: allow\ncontext: {window: 50000, strategy: " + strategy + "}")))
				options := replay.Options{Candidates: []*replay.Candidate{replay.Under(p)}}
				for b.Loop() {
					if _, _, err := replay.Run(b.Context(), must(source.Find(b.Context(), path)), options); err != nil {
						b.Fatal(err)
					}
				}
				b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*turns), "µs/turn")
			})
		}
	}
}

// BenchmarkMask masks a text that every turn has.
func BenchmarkMask(b *testing.B) {
	for _, turns := range []int{1000, 4000} {
		b.Run(fmt.Sprint(turns), func(b *testing.B) {
			text := longTranscript(turns, 75)
			session := must(transcript.Parse(text)).Sessions[0]
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				must(replay.Mask(session.ID, each(session.Events), "Ann.Lee7"))
			}
		})
	}
}
