package transcript

import (
	"cmp"
	"io"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
)

// exportedVersion is the first that has compactions, and steps that no model made.
const exportedVersion = "ATIF-v1.7"

type atifExport struct {
	Version   string `json:"schema_version"`
	SessionID string `json:"session_id"`
	Agent     struct {
		Name    string     `json:"name"`
		Version string     `json:"version"`
		Model   string     `json:"model_name,omitzero"`
		Tools   []chatTool `json:"tool_definitions,omitempty"`
	} `json:"agent"`
	Steps  []exportedStep `json:"steps"`
	Totals exportedTotals `json:"final_metrics"`
	Extra  struct {
		Agentlog provenance `json:"agentlog"`
	} `json:"extra"`
}

type exportedStep struct {
	ID          int            `json:"step_id"`
	Timestamp   time.Time      `json:"timestamp,omitzero"`
	Source      string         `json:"source"`
	Model       string         `json:"model_name,omitzero"`
	Message     atifContent    `json:"message"`
	Reasoning   string         `json:"reasoning_content,omitzero"`
	Calls       []exportedCall `json:"tool_calls,omitempty"`
	Observation struct {
		Results []exportedResult `json:"results"`
	} `json:"observation,omitzero"`
	Metrics    exportedMetrics `json:"metrics,omitzero"`
	ModelCalls *int            `json:"llm_call_count,omitzero"`
	Extra      stepExtra       `json:"extra,omitzero"`
}

type exportedCall struct {
	ID        string         `json:"tool_call_id"`
	Name      string         `json:"function_name"`
	Arguments jsontext.Value `json:"arguments"`
	Extra     callExtra      `json:"extra,omitzero"`
}

type exportedResult struct {
	Call    string      `json:"source_call_id,omitzero"`
	Content atifContent `json:"content"`
	Extra   struct {
		Outcome eventlog.Outcome `json:"outcome"`
	} `json:"extra,omitzero"`
}

type exportedMetrics struct {
	Input  *int64   `json:"prompt_tokens,omitzero"`
	Output *int64   `json:"completion_tokens,omitzero"`
	Cached *int64   `json:"cached_tokens,omitzero"`
	Cost   *float64 `json:"cost_usd,omitzero"`
	Extra  struct {
		CacheWrite int64 `json:"cache_creation_input_tokens"`
		Lifetimes  struct {
			Hour int64 `json:"ephemeral_1h_input_tokens"`
		} `json:"cache_creation,omitzero"`
		Passes []eventlog.ModelUsage `json:"passes,omitzero"`
	} `json:"extra,omitzero"`
}

type exportedTotals struct {
	Input  *int64   `json:"total_prompt_tokens,omitzero"`
	Output *int64   `json:"total_completion_tokens,omitzero"`
	Cached *int64   `json:"total_cached_tokens,omitzero"`
	Cost   *float64 `json:"total_cost_usd,omitzero"`
	Steps  int      `json:"total_steps"`
}

// ExportATIF writes a session on one line, as a trajectory of the Agent Trajectory Interchange Format 1.7.
// It has the whole conversation, with only the replies that were committed. A damaged session writes nothing.
func ExportATIF(w io.Writer, session string, records iter.Seq2[eventlog.Record, error]) error {
	d, err := dialogueOf(session, records)
	if err != nil {
		return err
	}
	start := d.state.Started()
	t := atifExport{Version: exportedVersion, SessionID: session, Totals: totalsOf(d.state.Spend())}
	t.Agent.Name = cmp.Or(start.Agent, cmp.Or(start.Origin, &eventlog.Origin{Format: "agentlog"}).Format)
	t.Agent.Version, t.Agent.Model, t.Agent.Tools = "unknown", start.Model, chatTools(d.tools)
	t.Extra.Agentlog = d.provenance()
	if start.Prompt != "" || len(d.entries) == 0 {
		t.Steps = append(t.Steps, exportedStep{Source: "system", Message: atifContent(eventlog.Text(start.Prompt))})
	}
	for _, e := range d.entries {
		t.Steps = append(t.Steps, e.atifStep())
	}
	for i := range t.Steps {
		t.Steps[i].ID = i + 1
	}
	t.Totals.Steps = len(t.Steps)
	return writeLine(w, t)
}

func (e *entry) atifStep() exportedStep {
	s := exportedStep{Source: "system", Message: atifContent(e.content)}
	if at := e.at.Time(); at.Year() <= 9999 { // as far as ISO 8601 goes
		s.Timestamp = at
	}
	switch {
	case e.compacted != nil:
		s.compaction(e.compacted)
	case e.reply != nil:
		s.Source, s.Model, s.Reasoning, s.Extra.Aside = "agent", e.reply.Model, reasoningOf(e.content), e.aside
		s.Metrics = metricsOf(e.reply.Usage, e.reply.Cost)
		s.Metrics.Extra.Passes = e.reply.Passes
		for _, c := range e.calls {
			s.addCall(c)
		}
	case e.role == eventlog.RoleAssistant:
		s.Source, s.ModelCalls = "agent", new(0)
	case e.injected:
		s.Extra.InjectedAs = e.role
	default:
		s.Source = "user"
	}
	return s
}

// compaction has a boundary only if it replaced the whole history: ATIF cannot say that some of it stayed.
func (s *exportedStep) compaction(c *eventlog.Compacted) {
	s.Message, s.Extra.Context.Type = atifContent(eventlog.Text(c.Why)), "compaction"
	if c.Method == "" {
		s.Extra.Context.Boundary = "replace"
	}
	if left := slices.Concat(c.Summary, eventlog.Text(c.Note)); len(left) > 0 {
		s.Observation.Results = []exportedResult{{Content: atifContent(left)}}
	}
}

func (s *exportedStep) addCall(c exchange) {
	call := exportedCall{ID: c.ID, Name: c.Tool, Arguments: jsontext.Value(c.Args)}
	if !isObject(c.Args) {
		call.Arguments, call.Extra.Invalid = jsontext.Value("{}"), c.Args
	}
	s.Calls = append(s.Calls, call)
	if c.outcome != "" && !isNoResult(c.outcome, c.result) {
		result := exportedResult{Call: c.ID, Content: atifContent(c.result)}
		result.Extra.Outcome = c.outcome
		s.Observation.Results = append(s.Observation.Results, result)
	}
}

func metricsOf(usage *eventlog.Usage, cost *eventlog.Money) (m exportedMetrics) {
	if usage != nil {
		m.Input, m.Output, m.Cached, m.Extra.CacheWrite = &usage.Input, &usage.Output, &usage.CacheRead, usage.CacheWrite
		m.Extra.Lifetimes.Hour = usage.CacheWrite1h
	}
	if cost != nil {
		m.Cost = new(cost.USD())
	}
	return m
}

// totalsOf leaves out a sum that is only a lower bound.
func totalsOf(spend projector.Spend) (t exportedTotals) {
	m := metricsOf(spend.Usage, spend.Cost)
	if spend.Unmetered == 0 {
		t.Input, t.Output, t.Cached = m.Input, m.Output, m.Cached
	}
	if spend.Unpriced == 0 {
		t.Cost = m.Cost
	}
	return t
}

type atifContent eventlog.Content

type atifPart struct {
	Type   string `json:"type"`
	Text   string `json:"text,omitzero"`
	Source struct {
		MediaType string `json:"media_type"`
		Path      string `json:"path"`
	} `json:"source,omitzero"`
}

var atifImages = []string{"image/jpeg", "image/png", "image/gif", "image/webp"}

func (c atifContent) MarshalJSONTo(enc *jsontext.Encoder) error {
	return encodeContent(enc, eventlog.Content(c), func(b eventlog.Block) atifPart {
		p := atifPart{Type: "text", Text: b.Text}
		switch m := b.Media; {
		case m == nil:
		case slices.Contains(atifImages, m.Type):
			p.Type, p.Source.MediaType, p.Source.Path = "image", m.Type, urlOf(m)
		case strings.HasPrefix(m.Type, "text/") && len(m.Data) > 0:
			p.Text = string(m.Data)
		default:
			p.Text = "(an attachment that ATIF cannot hold: " + cmp.Or(m.Name, m.URL, m.Type) + ")"
		}
		return p
	})
}
