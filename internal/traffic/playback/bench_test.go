package playback_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/internal/traffic"
	"github.com/agentlog/agentlog/internal/traffic/playback"
)

// BenchmarkPlayback adds and answers a session of 200 turns, whose last request has 450 kB and whose every result has an
// id and a timing that differ.
func BenchmarkPlayback(b *testing.B) {
	const turns = 200
	session := func(run int) (exchanges []traffic.Exchange) {
		messages := []string{"system: " + strings.Repeat("Follow rule 12 of docs/rules.md.\n", 1000), "user: Go"}
		for turn := range turns {
			exchanges = append(exchanges, exchange(chat(messages...), saying("Go on.")))
			messages = append(messages, fmt.Sprintf("tool: job %s%04x took %dms\n%s", uuid1[:32], run*turns+turn, run,
				strings.Repeat("shop/order.go:41: the total is 12.50\n", 50)))
		}
		return exchanges
	}
	recorded, live := session(1), session(2)
	for b.Loop() {
		p := must(playback.New(playback.Config{}))
		if err := p.Add("s", recorded); err != nil {
			b.Fatal(err)
		}
		for _, e := range live {
			if _, miss := p.Answer(e.Request); miss != nil {
				b.Fatal(miss.Lines())
			}
		}
	}
	b.ReportMetric(float64(b.Elapsed().Milliseconds())/float64(b.N*turns), "ms/turn")
}
