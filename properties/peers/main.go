// Command peers measures agentlog beside DBOS, on one workload, with every step synced.
// It is a module of its own, so that no user of agentlog depends on a peer.
//
//	go run . [-dir DIR | -postgres URL] [-rounds 5] [-json]
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

type options struct {
	dir      string
	postgres string
	rounds   int
	json     bool
}

func main() {
	var o options
	flag.StringVar(&o.dir, "dir", os.TempDir(), "a `folder` on the disk to be measured, for the bbolt and SQLite files")
	flag.StringVar(&o.postgres, "postgres", "", "in place of files, use the database at this `URL`, in which schemas may be made and dropped")
	flag.IntVar(&o.rounds, "rounds", 5, "how many times to measure each")
	flag.BoolVar(&o.json, "json", false, "print JSON in place of a table")
	flag.Parse()
	if err := run(o); err != nil {
		fmt.Fprintln(os.Stderr, "peers:", err)
		os.Exit(1)
	}
}

func run(o options) error {
	switch {
	case flag.NArg() > 0:
		return errors.New("it takes only flags: see -help")
	case o.rounds < 1:
		return fmt.Errorf("-rounds %d: want at least 1", o.rounds)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM) // so that the store in use is removed
	defer stop()
	text, err := sourceText(ctx, max(longSession.textSize(), manySessions.textSize()))
	if err != nil {
		return err
	}
	r := report{Rounds: o.rounds}
	if o.postgres != "" {
		r.Postgres, err = measurePostgres(ctx, o.postgres, text, o.rounds)
	} else {
		r.fileReport, err = measureFiles(ctx, o.dir, text, o.rounds)
	}
	if err != nil {
		return err
	}
	if o.json {
		return r.writeJSON(os.Stdout)
	}
	return r.writeTable(os.Stdout)
}
