package view

import (
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/projector/otel"
	"github.com/agentlog/agentlog/replay/source"
)

// OTelDocument is the JSON of otel.
type OTelDocument struct {
	// Sessions is nil if a log was followed.
	Sessions *int `json:"sessions"`
	Spans    int  `json:"spans"`
	Untimed  int  `json:"spans_without_times"`
	Lost     int  `json:"spans_lost"`
	Metrics  bool `json:"metrics_sent"`
	Files
}

// Add counts some more spans.
func (d *OTelDocument) Add(r otel.Report) {
	d.Spans, d.Untimed, d.Lost = d.Spans+r.Sent, d.Untimed+r.Untimed, d.Lost+r.Lost
}

// OTel says what was sent, and what was not.
func OTel(d *OTelDocument, notes source.Notes) *screen.Page {
	p, sent := new(screen.Page), screen.Count(d.Spans, "span")
	if d.Metrics {
		sent += " and the metrics"
	}
	switch {
	case d.Sessions == nil:
		p.Line(screen.Plainf("Sent %s.", sent))
	case *d.Sessions == 0:
		p.Line(screen.Caution("No session matched, so nothing was sent."))
	default:
		p.Line(screen.Plainf("Sent %s of %s.", sent, screen.Count(*d.Sessions, "session")))
	}
	if d.Untimed > 0 {
		p.Line(screen.Caution("Left out " + screen.Count(d.Untimed, "span") + " with no recorded time."))
	}
	if d.Lost > 0 {
		p.Line(screen.Bad("Lost "+screen.Count(d.Lost, "span")+"."), screen.Plain(" Without --follow, otel sends sessions again."))
	}
	addFileCounts(p, notes)
	return p
}
