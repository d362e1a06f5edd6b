package relay_test

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/agentlog/agentlog/eventlog/logtest"
)

// BenchmarkTurn sends the turns of conversations whose requests have about 100 kB, both straight to a scripted server
// and through the proxy into a log on the disk. It reports what the proxy adds to the medians.
func BenchmarkTurn(b *testing.B) {
	const turnsEach = 20
	s := samples[0]
	events := s.events()
	r := start(b, setup{log: logtest.Open(b)}, func(w http.ResponseWriter, got *http.Request) {
		must(io.Copy(io.Discard, got.Body))
		for _, event := range events {
			send(w, event)
		}
	})
	var firstByte, whole [2][]time.Duration
	history := ""
	for turn := 0; b.Loop(); turn++ {
		if turn%turnsEach == 0 {
			history = fmt.Sprintf(`{"role":"user","content":"Task %d"}`, turn)
			for i := range 50 {
				history += fmt.Sprintf(`,{"role":"assistant","content":"Reading %d"},{"role":"user","content":"%s"}`,
					i, strings.Repeat(fmt.Sprintf(`line %06d of file %02d\n`, turn, i), 80))
			}
		}
		body := `{"model":"m","max_tokens":9,"stream":true,"messages":[` + history + `]}`
		for i, base := range []string{r.upstream.URL, r.base} {
			request := must(http.NewRequestWithContext(b.Context(), http.MethodPost, base+s.path, strings.NewReader(body)))
			began := time.Now()
			response, err := r.client.Do(request)
			check(err)
			must(io.CopyN(io.Discard, response.Body, 1))
			firstByte[i] = append(firstByte[i], time.Since(began))
			must(io.Copy(io.Discard, response.Body))
			whole[i] = append(whole[i], time.Since(began))
			check(response.Body.Close())
		}
		history += fmt.Sprintf(`,{"role":"assistant","content":[{"type":"text","text":"Hello there"}]},{"role":"user","content":"Go on %d"}`, turn)
	}
	check(r.relay.Close(b.Context()))
	b.ReportMetric(median(firstByte[1])-median(firstByte[0]), "ms-added/first-byte")
	b.ReportMetric(median(whole[1])-median(whole[0]), "ms-added/turn")
}

func median(times []time.Duration) (milliseconds float64) {
	slices.Sort(times)
	return times[len(times)/2].Seconds() * 1000
}
