package atif

import (
	"cmp"
	"io"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/observed"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay/transcript/internal/convo"
	"github.com/agentlog/agentlog/replay/transcript/internal/export"
)

// exportedVersion is the first version of ATIF that has compactions, and steps that no model made.
const exportedVersion = "ATIF-v1.7"

type exportedTrajectory struct {
	Version   string `json:"schema_version"`
	SessionID string `json:"session_id"`
	Agent     struct {
		Name    string        `json:"name"`
		Version string        `json:"version"`
		Model   string        `json:"model_name,omitzero"`
		Tools   []export.Tool `json:"tool_definitions,omitempty"`
	} `json:"agent"`
	Steps  []exportedStep `json:"steps"`
	Totals exportedTotals `json:"final_metrics"`
	Extra  struct {
		Agentlog convo.Provenance `json:"agentlog"`
	} `json:"extra"`
}

type exportedStep struct {
	ID          int             `json:"step_id"`
	Timestamp   time.Time       `json:"timestamp,omitzero"`
	Source      string          `json:"source"`
	Model       string          `json:"model_name,omitzero"`
	Message     exportedContent `json:"message"`
	Reasoning   string          `json:"reasoning_content,omitzero"`
	Calls       []exportedCall  `json:"tool_calls,omitempty"`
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
	Call    string          `json:"source_call_id,omitzero"`
	Content exportedContent `json:"content"`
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

// Export writes a session on one line, as a trajectory of the Agent Trajectory Interchange Format 1.7.
// It has the whole conversation, with only the replies that were committed. A damaged session writes nothing.
func Export(w io.Writer, session string, records iter.Seq2[eventlog.Record, error]) error {
	d, err := export.Read(session, records)
	if err != nil {
		return err
	}
	start := d.State.Started()
	t := exportedTrajectory{Version: exportedVersion, SessionID: session, Totals: totalsOf(d.State.Spend())}
	t.Agent.Name = cmp.Or(start.Agent, cmp.Or(start.Origin, &eventlog.Origin{Format: "agentlog"}).Format)
	t.Agent.Version, t.Agent.Model, t.Agent.Tools = "unknown", start.Model, export.Tools(d.Tools)
	t.Extra.Agentlog = d.Provenance()
	if start.Prompt != "" || len(d.Entries) == 0 {
		t.Steps = append(t.Steps, exportedStep{Source: "system", Message: exportedContent(eventlog.Text(start.Prompt))})
	}
	for _, e := range d.Entries {
		t.Steps = append(t.Steps, exportStep(&e))
	}
	for i := range t.Steps {
		t.Steps[i].ID = i + 1
	}
	t.Totals.Steps = len(t.Steps)
	return export.WriteLine(w, t)
}

func exportStep(e *export.Entry) exportedStep {
	s := exportedStep{Source: "system", Message: exportedContent(e.Content)}
	if at := e.At.Time(); at.Year() <= 9999 { // as far as ISO 8601 goes
		s.Timestamp = at
	}
	switch {
	case e.Compacted != nil:
		s.compaction(e.Compacted)
	case e.Reply != nil:
		s.Source, s.Model, s.Reasoning, s.Extra.Aside = "agent", e.Reply.Model, export.ReasoningOf(e.Content), e.Aside
		s.Metrics = metricsOf(e.Reply.Usage, e.Reply.Cost)
		s.Metrics.Extra.Passes = e.Reply.Passes
		for _, c := range e.Calls {
			s.addCall(c)
		}
	case e.Role == eventlog.RoleAssistant:
		s.Source, s.ModelCalls = "agent", new(0)
	case e.Injected:
		s.Extra.InjectedAs = e.Role
	default:
		s.Source, s.Extra.SentBy = "user", e.By
	}
	return s
}

// compaction describes a compaction. It sets a boundary only if the whole history was replaced, since ATIF cannot say
// that some of it stayed.
func (s *exportedStep) compaction(c *eventlog.Compacted) {
	s.Message, s.Extra.Context.Type = exportedContent(eventlog.Text(c.Why)), "compaction"
	if c.Method == "" {
		s.Extra.Context.Boundary = "replace"
	}
	if left := slices.Concat(c.Summary, eventlog.Text(c.Note)); len(left) > 0 {
		s.Observation.Results = []exportedResult{{Content: exportedContent(left)}}
	}
}

func (s *exportedStep) addCall(c export.Call) {
	call := exportedCall{ID: c.ID, Name: c.Tool, Arguments: jsontext.Value(c.Args)}
	if !export.IsObject(c.Args) {
		call.Arguments, call.Extra.Invalid = jsontext.Value("{}"), c.Args
	}
	s.Calls = append(s.Calls, call)
	if c.Outcome != "" && !observed.IsNoResult(c.Outcome, c.Result) {
		result := exportedResult{Call: c.ID, Content: exportedContent(c.Result)}
		result.Extra.Outcome = c.Outcome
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

// totalsOf converts a session's totals, and leaves out any that is only a lower bound.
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

type exportedContent eventlog.Content

type exportedPart struct {
	Type   string `json:"type"`
	Text   string `json:"text,omitzero"`
	Source struct {
		MediaType string `json:"media_type"`
		Path      string `json:"path"`
	} `json:"source,omitzero"`
}

var imageTypes = []string{"image/jpeg", "image/png", "image/gif", "image/webp"}

func (c exportedContent) MarshalJSONTo(enc *jsontext.Encoder) error {
	return export.EncodeContent(enc, eventlog.Content(c), func(b eventlog.Block) exportedPart {
		p := exportedPart{Type: "text", Text: b.Text}
		switch m := b.Media; {
		case m == nil:
		case slices.Contains(imageTypes, m.Type):
			p.Type, p.Source.MediaType, p.Source.Path = "image", m.Type, export.MediaURL(m)
		case strings.HasPrefix(m.Type, "text/") && len(m.Data) > 0:
			p.Text = string(m.Data)
		default:
			p.Text = "(an attachment that ATIF cannot hold: " + cmp.Or(m.Name, m.URL, m.Type) + ")"
		}
		return p
	})
}
