package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
)

type report struct {
	Rounds int `json:"rounds"`
	*fileReport
	Postgres *postgresReport `json:"postgres,omitempty"`
}

func (r report) writeJSON(out io.Writer) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(r)
}

func (r report) writeTable(out io.Writer) error {
	var text strings.Builder
	fmt.Fprintf(&text, "Every step is synced, and the model is scripted. Median (range); rounds: %d.\n", r.Rounds)
	if r.Postgres != nil {
		r.Postgres.write(&text)
	} else {
		r.write(&text)
	}
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	if _, err := io.WriteString(table, text.String()); err != nil {
		return err
	}
	return table.Flush()
}

func (r *fileReport) write(text *strings.Builder) {
	one, many := r.Runs.OneSession, r.Runs.ManySessions
	text.WriteString(oneSession.heading() + one.Agentlog.row("agentlog, bbolt") + one.DBOS.row("DBOS, SQLite"))
	fmt.Fprintf(text, "bare bbolt, two commits a turn\t%s\t\n", r.Runs.BareBbolt.show(0))
	fmt.Fprintf(text, "agentlog, exact replay\t%s\t\n", one.Agentlog.ReplayedPerSecond.show(0))
	fmt.Fprintf(text, "DBOS, from recorded steps\t%s\t\n", one.DBOS.ReplayedPerSecond.show(0))
	text.WriteString(longSession.heading() + r.Runs.LongSession.row("agentlog, bbolt"))
	text.WriteString(manySessions.heading() + many.Agentlog.row("agentlog, bbolt") + many.DBOS.row("DBOS, SQLite") + "\n")
	for _, line := range r.lines() {
		fmt.Fprintf(text, "%s\t%s\t%s\n", line.key, line.rounds.show(2), line.meaning)
	}
}

func (r *postgresReport) write(text *strings.Builder) {
	fmt.Fprintf(text, "PostgreSQL %s\n", r.Version)
	for _, c := range []comparison{r.ManySessions, r.OneSession} {
		text.WriteString(c.heading() + c.Worker.row("agentlog, worker") + c.Runtime.row("agentlog, runtime") + c.DBOS.row("DBOS"))
		fmt.Fprintf(text, "worker over DBOS\t%s\n", c.WorkerOverDBOS.show(2))
	}
}

func (s shape) heading() string {
	return fmt.Sprintf("\n%d x %d turns\tturns/s\tdisk over payload\n", s.Sessions, s.Turns)
}

func (f figures) row(name string) string {
	return fmt.Sprintf("%s\t%s\t%s\n", name, f.TurnsPerSecond.show(0), f.DiskOverPayload.show(2))
}
