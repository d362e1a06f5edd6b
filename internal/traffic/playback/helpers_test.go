package playback_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/traffic"
	"github.com/agentlog/agentlog/internal/traffic/journal"
	"github.com/agentlog/agentlog/internal/traffic/playback"
)

// The tests record at one time and play back at another, so no test depends on the real clock.
var (
	recordedAt = time.Date(2020, 3, 2, 12, 0, 5, 0, time.UTC)
	playedAt   = time.Date(2020, 6, 9, 12, 30, 45, 0, time.UTC)
)

const (
	uuid1 = "3f2b8c1e-7d4a-4e9b-a1c6-5b0d9e8f7a21"
	uuid2 = "9a7c5e3d-1b2f-4c8a-b6d4-0e1f2a3b4c5d"
	uuid3 = "c4d5e6f7-0a1b-4c2d-8e3f-9a8b7c6d5e4f"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func quote(text string) string { return string(must(json.Marshal(text))) }

// chat is the body of a request over Chat Completions. Each message is "role: text", or else JSON.
func chat(messages ...string) string {
	var list []string
	for _, message := range messages {
		switch role, text, _ := strings.Cut(message, ": "); {
		case strings.HasPrefix(message, "{"):
			list = append(list, message)
		case role == "tool":
			list = append(list, `{"role":"assistant","tool_calls":[{"id":"c1","type":"function","function":{"name":"run","arguments":"{}"}}]}`,
				`{"role":"tool","tool_call_id":"c1","content":`+quote(text)+`}`)
		default:
			list = append(list, fmt.Sprintf(`{"role":%q,"content":%s}`, role, quote(text)))
		}
	}
	return `{"model":"m","messages":[` + strings.Join(list, ",") + `]}`
}

func saying(text string) string {
	return `{"choices":[{"message":{"role":"assistant","content":` + quote(text) + `}}]}`
}

func exchange(request, reply string) traffic.Exchange {
	return traffic.Exchange{
		Request:  traffic.Request{API: traffic.Chat, Body: []byte(request), At: eventlog.At(recordedAt)},
		Response: traffic.Response{Status: 200, Body: []byte(reply)},
	}
}

type player struct {
	*playback.Player
	t     *testing.T
	added int
}

func newPlayer(t *testing.T, config playback.Config) *player {
	return &player{Player: must(playback.New(config)), t: t}
}

// record adds a session to a run, a little after those before it.
func (p *player) record(run string, exchanges ...traffic.Exchange) *player {
	for i := range exchanges {
		exchanges[i].Request.Labels = map[string]string{journal.RunLabel: run}
		exchanges[i].Request.At = eventlog.At(recordedAt.Add(time.Duration(10*p.added+i) * time.Millisecond))
	}
	p.added++
	if err := p.Add(fmt.Sprint("s", p.added), exchanges); err != nil {
		p.t.Fatal(err)
	}
	return p
}

func (p *player) ask(body string) (string, *playback.Miss) {
	response, miss := p.Answer(traffic.Request{API: traffic.Chat, Body: []byte(body), At: eventlog.At(playedAt)})
	return string(response.Body), miss
}

func (p *player) answers(body, want string) {
	p.t.Helper()
	if got, miss := p.ask(body); miss != nil {
		p.t.Errorf("%s", strings.Join(miss.Lines(), "\n"))
	} else if got != want {
		p.t.Errorf("the answer is\n%s, want\n%s", got, want)
	}
}

func (p *player) misses(body string, texts ...string) playback.Miss {
	p.t.Helper()
	got, miss := p.ask(body)
	if miss == nil {
		p.t.Errorf("%s\nwas answered with %s", body, got)
		return playback.Miss{}
	}
	for _, text := range texts {
		if said := strings.Join(miss.Lines(), "\n"); !strings.Contains(said, text) {
			p.t.Errorf("no %q in\n%s", text, said)
		}
	}
	return *miss
}
