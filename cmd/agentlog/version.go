package main

import (
	"runtime"
	"runtime/debug"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
)

type versionDocument struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

// printVersion gives what the go command has stamped: the version that was installed, or in a checkout its tag or commit.
func (a *app) printVersion() error {
	doc := versionDocument{"(devel)", runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		doc.Version = info.Main.Version
	}
	page := new(screen.Page)
	page.Line(screen.Plainf("agentlog %s %s %s", doc.Version, doc.Go, doc.Platform))
	return output(a, doc, func() *screen.Page { return page })
}
