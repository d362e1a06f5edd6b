package journal

import (
	"hash/maphash"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/credential"
	"github.com/agentlog/agentlog/internal/jsonscan"
	"github.com/agentlog/agentlog/internal/lru"
	"github.com/agentlog/agentlog/internal/sorting"
)

// maxShown bounds the credentials that are taken from one request.
const maxShown = 200

// shownByMessage spares searching a message again in each request of its conversation.
var shownByMessage = lru.New[key, []string](1 << 14)

// shownIn returns the credentials that a request shows the model, in a tool's output or a person's message. The model may
// repeat one where its shape does not give it away. They are masked in this exchange alone, and none is taken from the
// model's own messages, so that playback finds the same ones in the live request.
func shownIn(request jsonscan.Value) (found []string) {
	for _, name := range []string{"system", "instructions", "messages", "input"} {
		list := request.Member(name)
		if list.Kind() != '[' {
			found = appendShown(found, list)
			continue
		}
		for message := range list.Elements() {
			id := key(maphash.Bytes(seed, message.Raw()))
			shown, known := shownByMessage.Get(id)
			if !known {
				shown = appendShown(nil, message)
				shownByMessage.Add(id, shown)
			}
			found = append(found, shown...)
		}
	}
	found = found[max(len(found)-maxShown, 0):]
	sorting.Strings(found)
	return slices.Compact(found)
}

func appendShown(found []string, v jsonscan.Value) []string {
	switch v.Kind() {
	case '"':
		for _, secret := range credential.ByShape(v.Text(), eventlog.Masked) {
			if credential.IsDistinctive(secret) && len(found) < maxShown {
				found = append(found, strings.Clone(secret)) // The cache must not keep the whole text.
			}
		}
	case '[':
		for element := range v.Elements() {
			found = appendShown(found, element)
		}
	case '{':
		if typ := v.Member("type").Text(); v.Member("role").Text() == "assistant" || typ == "reasoning" || strings.HasSuffix(typ, "_call") {
			return found
		}
		for _, member := range v.Members() {
			found = appendShown(found, member)
		}
	}
	return found
}

// readerFor returns a reader that masks the journal's present secrets, and those that a request has shown.
func (j *Journal) readerFor(shown []string) reader {
	j.mu.Lock()
	r, added := reader{secrets: j.secrets, version: j.secretsAt, shown: shown, cache: &j.items}, j.added
	j.mu.Unlock()
	if len(shown) > 0 {
		r.secrets = secretsOf(slices.Concat(j.config.Secrets, added, shown))
		r.version = uint64(key(r.version).then(keyOf(strings.Join(shown, "\x00"))))
	}
	return r
}
