package main

import (
	"runtime"
	"runtime/debug"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
)

type versionDocument struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

// printVersion prints what the go command stamped into the binary: the version that was installed, or the tag or commit
// of the checkout.
func printVersion(env *cli.Env) error {
	doc := versionDocument{"(devel)", runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		doc.Version = info.Main.Version
	}
	page := new(screen.Page)
	page.Line(screen.Plainf("agentlog %s %s %s", doc.Version, doc.Go, doc.Platform))
	return cli.Print(env, doc, func() *screen.Page { return page })
}
