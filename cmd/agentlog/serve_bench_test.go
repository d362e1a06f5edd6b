//go:build unix

package main_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"golang.org/x/sync/errgroup"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

// fillLog runs n sessions of 3 turns, and one named long of 5,000, with a scripted model and results of 2 KiB.
func fillLog(ctx context.Context, log eventlog.Log, n int) {
	type page struct {
		N int `json:"n"`
	}
	model := func(_ context.Context, r runtime.Request) (runtime.Reply, error) {
		reply := say(strings.Repeat(fmt.Sprint("I have read page ", r.Turn, ". "), 15))
		if r.Turn < 3 || r.Session == "long" && r.Turn < 5000 {
			reply = together(reply, runtimetest.Call("read", fmt.Sprintf(`{"n":%d}`, r.Turn)))
		}
		return reply, nil
	}
	read := func(_ context.Context, _ runtime.Call, p page) (string, error) {
		return strings.Repeat(fmt.Sprintf("This is one of the lines of page %6d of the long book.\n", p.N), 36), nil
	}
	rt := must(runtime.Open(ctx, log, runtime.Agent{
		Name: "reader", Model: runtimetest.ModelFunc(model), Tools: []runtime.Tool{runtime.Func("read", "", read)},
		Policy: policy.MustParse("default: allow\ncontext: {window: 200000, compact_at: 0.8, strategy: drop}"),
	}))
	defer rt.Close()
	var sessions errgroup.Group
	sessions.SetLimit(64)
	for i := range n + 1 {
		id := map[bool]string{false: fmt.Sprint("book-", i), true: "long"}[i == 0]
		sessions.Go(func() error {
			_, err := rt.Send(ctx, id, "Read "+id, runtime.Labels(map[string]string{"shelf": fmt.Sprint(i % 7)}))
			return err
		})
	}
	check(sessions.Wait())
}

// BenchmarkPage times the binary's pages: the first time that a new process shows each, the second, and in Chromium.
// The log is live if another process has it open.
func BenchmarkPage(b *testing.B) {
	path := filepath.Join(b.TempDir(), "agentlog.db")
	log := must(eventlog.Open(path))
	fillLog(b.Context(), log, 10_000)
	for _, mode := range []string{"live", "idle"} {
		if mode == "idle" {
			check(log.Close())
		}
		for _, page := range [][2]string{
			{"list", "/"}, {"search", "/?q=book-12&label=shelf=3"}, {"text", "/?q=lines+of+page"},
			{"session", "/sessions/long"}, {"request", "/sessions/long/turns/5000"},
		} {
			b.Run(mode+"/"+page[0], func(b *testing.B) { timePage(b, path, page[1]) })
		}
	}
}

func timePage(b *testing.B, log, page string) {
	var start, first, again, shown time.Duration
	for b.Loop() {
		serve, s := exec.CommandContext(b.Context(), binary, "serve", "--log", log, "--listen", "0", "--json"), new(site)
		out := must(serve.StdoutPipe())
		start += timed(func() {
			check(serve.Start())
			check(json.NewDecoder(out).Decode(s))
		})
		fetch := func() {
			r := must(http.NewRequestWithContext(b.Context(), http.MethodGet, s.URL+page, nil))
			r.Header.Set("Authorization", "Bearer "+s.Token)
			response, err := http.DefaultClient.Do(r)
			check(err)
			defer response.Body.Close()
			if must(io.Copy(io.Discard, response.Body)); response.StatusCode != http.StatusOK {
				b.Fatal(response.Status)
			}
		}
		first, again = first+timed(fetch), again+timed(fetch)
		tab := newBrowser(b, s.URL)
		tab.do(chromedp.Navigate(s.URL + "/waiting#token=" + s.Token))
		tab.sees("h1", "Waiting")
		time.Sleep(2 * time.Second) // for the browser to finish starting
		shown += timed(func() {
			tab.do(chromedp.Navigate(s.URL + page))
			tab.sees(".tiles, .matches", "")
		})
		check(chromedp.Cancel(tab.ctx))
		check(serve.Process.Kill())
		_ = serve.Wait() // it was killed
	}
	for unit, total := range map[string]time.Duration{"ms-to-start": start, "ms-first": first, "ms-again": again, "ms-in-chromium": shown, "ns/op": 0} {
		b.ReportMetric(float64(total.Milliseconds())/float64(b.N), unit)
	}
}

func timed(do func()) time.Duration {
	began := time.Now()
	do()
	return time.Since(began)
}
