package web

import (
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view/reportview"
	"github.com/agentlog/agentlog/replay/expect"
)

// ExpectationsReport returns the report of a replay with expectations.
func ExpectationsReport(judged *reportview.Judged) *Report {
	r, all := titled(judged.Page(maxFindings)), len(judged.Summaries)
	r.Tiles = []tile{
		{Name: "Expectations", Value: screen.Number(all)},
		shareTile("Broken", judged.Count(expect.Broken), all, "bad"), shareTile("Held", judged.Count(expect.Held), all, "good"),
		shareTile("Not judged", judged.Count(expect.NotJudged), all, "caution"),
	}
	return r
}
