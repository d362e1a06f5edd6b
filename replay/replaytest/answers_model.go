package replaytest

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/allowance"
	"github.com/agentlog/agentlog/replay/internal/kept"
	"github.com/agentlog/agentlog/runtime"
)

// askMode says which questions go to the real model.
type askMode int

const (
	offline askMode = iota
	askMissing
	askAll
)

// keptModel answers the questions about one part from the file, and from the agent's model if it may ask that.
type keptModel struct {
	file *answerFile
	part *part
	// live is nil unless this is a refresh. Nothing else here can reach a model.
	live  runtime.Model
	asked askedWith
	// onlyStandsIn is set if the agent's model is nil or scripted, and the kept answers are a real one's.
	onlyStandsIn bool

	// The file's lock guards the rest.
	group      *answerGroup // nil while the file has no answers that fit
	missing    int
	whyMissing string
}

var _ kept.Model = (*keptModel)(nil)

// modelFor returns the model for one replay of a part. From here on, its answers count as unused until they are asked for.
func (f *answerFile) modelFor(p *part, mode askMode) *keptModel {
	m := &keptModel{file: f, part: p, asked: p.asked, whyMissing: "it has none yet"}
	if mode != offline {
		m.live = p.model
	}
	group := f.groups[p.partID]
	if group == nil {
		return m
	}
	clear(group.used)
	if p.standsIn && group.Model != p.asked.Model { // A script must not replace the answers of a real model.
		m.live, m.onlyStandsIn = nil, true
	}
	if p.standsIn && m.live == nil {
		m.asked.Model, m.asked.Settings = group.Model, cmp.Or(m.asked.Settings, group.Settings)
	}
	if m.whyMissing = group.changesTo(m.asked); m.whyMissing == "" && mode != askAll {
		m.group, m.whyMissing = group, "some are missing, as after a change to the session, the expectations, the samples or the policy"
	}
	return m
}

func (m *keptModel) Name() string { return m.asked.Model }

func (m *keptModel) Settings() eventlog.Settings { return m.part.checker.Started().Settings }

// CheckSettings refuses all but the agent's own, so that a replay adds none of the recorded ones.
func (m *keptModel) CheckSettings(s eventlog.Settings) error {
	if s != m.Settings() {
		return errors.New("they are not the agent's settings")
	}
	return nil
}

func (m *keptModel) MaxOutput() int { return allowance.MaximumOf(m.part.model) }

// Secrets returns the model's keys, so that a replay masks them in an error before it shortens that.
func (m *keptModel) Secrets() []string {
	if keyed, ok := m.part.model.(interface{ Secrets() []string }); ok {
		return keyed.Secrets()
	}
	return nil
}

func (m *keptModel) Reply(ctx context.Context, request runtime.Request, emit func(runtime.Delta)) (reply runtime.Reply, err error) {
	if m.live == nil {
		return reply, errors.New("no answer is kept")
	}
	defer func() { // A free run would contain the panic, and the refresh would never hear of it.
		if cause := recover(); cause != nil {
			reply, err = runtime.Reply{}, fmt.Errorf("the model panicked: %v", cause)
		}
	}()
	if reply, err = m.live.Reply(ctx, request, emit); err == nil {
		reply.Content, err = m.part.checker.Masked(reply.Content)
	}
	return reply, err
}

func (m *keptModel) Kept(q kept.Question) (runtime.Reply, bool) {
	if !q.Free && !m.part.has(q.Request.Turn) { // The step is judged with another part. A reply with no call breaks nothing.
		return runtime.Reply{Content: eventlog.Text(unkeptText)}, true
	}
	key := keyOf(q)
	m.file.mu.Lock()
	defer m.file.mu.Unlock()
	if m.group != nil {
		// A reply that ended early, was refused or is empty cannot be judged, so a refresh asks for it again.
		a, has := m.group.answers[key]
		if whole := a.Finish == eventlog.FinishComplete && !a.Empty; has && (whole || m.live == nil) {
			m.group.used[key] = true
			return a.reply(), true
		}
	}
	m.missing++
	return runtime.Reply{}, false
}

func (m *keptModel) Keep(q kept.Question, reply runtime.Reply) error {
	key := keyOf(q)
	m.file.mu.Lock()
	defer m.file.mu.Unlock()
	if m.group == nil { // The part's earlier answers go only now, so that a refresh that gets nothing loses nothing.
		m.group = newAnswerGroup(m.asked)
		m.file.groups[m.part.partID] = m.group
	}
	m.group.answers[key] = answerOf(key, reply, q.Free)
	return m.file.write()
}

// keyOf names a question by the conversation that the model is shown. It leaves out ids and reasoning, which a kept
// answer does not have. The prompt, the tools and the settings are the same for a whole group of answers.
func keyOf(q kept.Question) answerKey {
	var shown []any
	var add func(eventlog.Content)
	add = func(content eventlog.Content) {
		var text strings.Builder
		for _, b := range content {
			switch text.WriteString(b.Text); {
			case b.Call != nil:
				shown = append(shown, []string{b.Call.Tool, b.Call.Args})
			case b.Result != nil:
				shown = append(shown, b.Result.Outcome)
				add(b.Result.Content)
			case b.Media != nil:
				shown = append(shown, b.Media)
			}
		}
		shown = append(shown, text.String())
	}
	for _, message := range q.Request.Messages {
		shown = append(shown, message.Role)
		add(message.Content)
	}
	return answerKey{Run: q.Free, Turn: q.Request.Turn, Sample: q.Sample + 1, Context: digest([]any{q.Request.Purpose, shown})}
}

// digestOfTools covers what a model is told of the tools, and not what they declare to the runtime.
func digestOfTools(tools []eventlog.ToolDef) string {
	var shown [][]string
	for _, def := range tools {
		shown = append(shown, []string{def.Name, def.Description, indented(def.Schema)})
	}
	return digest(shown)
}

func digest(value any) string {
	sum := sha256.New()
	_ = json.MarshalWrite(sum, value, jsontext.AllowInvalidUTF8(true)) // This cannot fail on texts and lists of them.
	return fmt.Sprintf("%.8x", sum.Sum(nil))
}
