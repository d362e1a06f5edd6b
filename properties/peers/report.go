package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
)

type report struct {
	Rounds   int            `json:"rounds"`
	Postgres postgresReport `json:"postgres"`
}

func (r report) writeJSON(out io.Writer) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(r)
}

func (r report) writeTable(out io.Writer) error {
	var text strings.Builder
	fmt.Fprintf(&text, "PostgreSQL %s, every step synced. Median (range); rounds: %d.\n", r.Postgres.Version, r.Rounds)
	for _, c := range []comparison{r.Postgres.ManySessions, r.Postgres.OneSession} {
		fmt.Fprintf(&text, "\n%d x %d turns\tturns/s\tdisk over payload\n", c.Sessions, c.Turns)
		text.WriteString(c.Worker.row("agentlog, worker") + c.Runtime.row("agentlog, runtime") + c.DBOS.row("DBOS"))
		fmt.Fprintf(&text, "worker over DBOS\t%s\n", c.WorkerOverDBOS.show(2))
	}
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	if _, err := io.WriteString(table, text.String()); err != nil {
		return err
	}
	return table.Flush()
}

func (f figures) row(name string) string {
	return fmt.Sprintf("%s\t%s\t%s\n", name, f.TurnsPerSecond.show(0), f.DiskOverPayload.show(2))
}
