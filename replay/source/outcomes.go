package source

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/charset"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay/transcript"
)

// runOutcomes holds SWE-bench reports, by run and then by task. The harness names a report
// MODEL.RUN.json, and it applies to the trajectories in or just below a folder named RUN.
type runOutcomes map[string]map[string]projector.Outcome

const maxReportSize = 16 << 20

func runFolders(path string) [2]string {
	dir := filepath.Dir(path)
	return [2]string{filepath.Base(dir), filepath.Base(filepath.Dir(dir))}
}

func findOutcomes(files []file) runOutcomes {
	folders := map[string]bool{}
	for _, f := range files {
		for _, name := range runFolders(f.path) {
			folders[name] = true
		}
	}
	runs := runOutcomes{}
	for _, f := range files {
		name, isJSON := strings.CutSuffix(f.path, ".json")
		run := strings.TrimPrefix(filepath.Ext(name), ".")
		if !isJSON || !folders[run] || f.size > maxReportSize {
			continue
		}
		data, _ := f.readUpTo(maxReportSize) // a file that cannot be read is reported when its turn comes
		if outcomes := parseSWEBenchReport(data); outcomes != nil {
			if _, twice := runs[run]; twice {
				outcomes = nil // two models share the run's name, so which is meant is not known
			}
			runs[run] = outcomes
		}
	}
	return runs
}

// label gives a transcript's session the outcome that its run's report has for its task.
func (runs runOutcomes) label(path string, session transcript.Session) {
	if len(session.Events) == 0 {
		return
	}
	labels := session.Events[0].Body.(*eventlog.Started).Labels
	for _, run := range runFolders(path) {
		if outcome, ok := runs[run][labels["task"]]; ok && labels[projector.LabelOutcome] == "" {
			labels[projector.LabelOutcome], labels["run"] = string(outcome), run
		}
	}
}

// parseSWEBenchReport returns the outcomes, by task, in a report of the SWE-bench harness, or nil if data is not one.
// The trajectories themselves do not record whether their task was resolved.
func parseSWEBenchReport(data []byte) map[string]projector.Outcome {
	var report struct {
		Resolved   []string `json:"resolved_ids"`
		Unresolved []string `json:"unresolved_ids"`
		EmptyPatch []string `json:"empty_patch_ids"`
	}
	err := json.Unmarshal(charset.ToUTF8(data), &report, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if err != nil || report.Resolved == nil {
		return nil
	}
	outcomes := map[string]projector.Outcome{}
	for _, task := range report.Resolved {
		outcomes[task] = projector.Passed
	}
	for _, task := range slices.Concat(report.Unresolved, report.EmptyPatch) {
		outcomes[task] = projector.Failed
	}
	return outcomes
}
