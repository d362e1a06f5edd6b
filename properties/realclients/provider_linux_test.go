package realclients

import (
	"crypto/rand"
	"encoding/json"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

// key is the made-up key of both providers. It does not look like a real one, so no rule about keys' forms can hide it.
const key = "made-up-0f3a9c71d2b84e65"

// conversation scripts the requests that contain a text. The nth reply answers a request that holds n-1 replies.
type conversation struct {
	text    string
	replies []runtime.Reply
}

func on(text string, replies ...runtime.Reply) conversation { return conversation{text, replies} }

// count is what was spent on some replies.
type count struct {
	turns, calls int
	usage        eventlog.Usage
}

func (c count) plus(d count) count {
	return count{c.turns + d.turns, c.calls + d.calls, c.usage.Plus(d.usage)}
}

// provider is a scripted server for all three APIs, which keeps its own count of what it has sent. Like a real one, it
// wants a key, gives every reply new ids, and names the model that was asked for.
type provider struct {
	*modelserver.Server
	t             *testing.T
	conversations []conversation

	mu     sync.Mutex
	counts map[string]count // by the conversation's text
}

// startProvider answers each request from the first conversation whose text it contains. So a parent, whose requests
// contain the tasks of its subagents, comes before them. The test fails if a request is invalid or has no reply.
func startProvider(t *testing.T, conversations ...conversation) *provider {
	p := &provider{t: t, conversations: conversations, counts: map[string]count{}}
	p.Server = modelserver.Start(t, p.answer)
	t.Cleanup(func() {
		for _, r := range p.Requests() {
			if r.Rejected != "" {
				t.Errorf("the server rejected request %d: %s", r.N, r.Rejected)
			}
		}
	})
	return p
}

// use gives a machine the provider's address and key.
func (m *machine) use(p *provider) {
	m.env = append(m.env, "ANTHROPIC_BASE_URL="+p.URL, "OPENAI_BASE_URL="+p.URL+"/v1",
		"ANTHROPIC_API_KEY="+key, "OPENAI_API_KEY="+key, "CODEX_API_KEY="+key)
}

func (p *provider) answer(r modelserver.Request) modelserver.Answer {
	if r.Header.Get("X-Api-Key") != key && r.Header.Get("Authorization") != "Bearer "+key {
		p.t.Errorf("request %d came without the key", r.N)
		return modelserver.Answer{Status: http.StatusUnauthorized}
	}
	var asked struct {
		Model string `json:"model"`
	}
	check(json.Unmarshal([]byte(r.Body), &asked))
	for _, c := range p.conversations {
		if !strings.Contains(r.Body, c.text) {
			continue
		}
		if r.Turn > len(c.replies) {
			break
		}
		reply := c.replies[r.Turn-1]
		if n := int64(r.N); reply.Usage == nil { // no two replies cost the same, so one that is counted for another shows
			reply.Usage = &eventlog.Usage{Input: 1000 + 37*n, Output: 20 + n, CacheRead: 100 + n}
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		p.counts[c.text] = p.counts[c.text].plus(count{1, callsIn(reply), *reply.Usage})
		return modelserver.Answer{Reply: reply, ID: rand.Text()[:16], Model: asked.Model}
	}
	p.t.Errorf("request %d, in turn %d, has no scripted reply. It ends: %s", r.N, r.Turn, r.Body[max(0, len(r.Body)-1000):])
	return modelserver.Answer{Status: http.StatusBadRequest}
}

// callsIn counts the calls of a reply. Some of Codex's have no other form than an opaque block.
func callsIn(reply runtime.Reply) (calls int) {
	for _, b := range reply.Content {
		if b.Call != nil || b.Opaque != nil && strings.Contains(b.Opaque.Data, `"call_id"`) {
			calls++
		}
	}
	return calls
}

// spentOn returns the count of the conversation with the given text.
func (p *provider) spentOn(text string) count {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.counts[text]
}

// spent returns the count of all conversations.
func (p *provider) spent() (total count) {
	for _, c := range p.conversations {
		total = total.plus(p.spentOn(c.text))
	}
	return total
}
