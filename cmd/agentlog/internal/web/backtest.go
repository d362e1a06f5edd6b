package web

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	"golang.org/x/sync/semaphore"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/plan"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/lru"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/replay/source"
	"github.com/agentlog/agentlog/runtime/policy"
)

// These limits exist because a backtest shares its cores and memory with the agents. The command line has none of them.
const (
	maxForm        = 256 << 10
	maxEdits       = 50
	maxSweepValues = 12
	// backtestTime includes the wait for other backtests.
	backtestTime = time.Minute
	maxBacktests = 16
	// maxKeptFindings is over all the backtests that are kept. The latest is kept however many it has.
	maxKeptFindings = 250_000
)

const findingsPerPage = 200

// backtests runs one backtest at a time, and keeps the latest results.
type backtests struct {
	running *semaphore.Weighted
	cache   *lru.Cache[string, *backtest]
}

func newBacktests() *backtests {
	kept := lru.New[string, *backtest](maxBacktests)
	return &backtests{semaphore.NewWeighted(1), kept}
}

func (all *backtests) keep(b *backtest) {
	all.cache.Add(b.id, b)
	findings := 0
	for _, id := range slices.Backward(slices.Collect(all.cache.Keys)) {
		if kept, found := all.cache.Peek(id); found {
			if findings += kept.findings; findings > maxKeptFindings && kept != b {
				all.cache.Remove(id)
			}
		}
	}
}

// backtest is a form that was sent, with its result or its problem. It has an address of its own, so that going back or
// reloading shows the two together, and so that its findings can link to their turns.
type backtest struct {
	id       string
	form     backtestForm
	problem  string
	plan     *plan.Plan
	reports  []replay.Report
	findings int
	notes    source.Notes
}

func backtestPath(id string) string { return "/backtests/" + id }

// run returns the index of the sweep value that a query selects.
func (b *backtest) run(query url.Values) int {
	run, _ := strconv.Atoi(query.Get("run")) // The default is the first.
	return min(max(run, 0), len(b.reports)-1)
}

func (b *backtest) heading(run int) string {
	if b.plan.SweepKey == "" {
		return b.plan.Heading()
	}
	return b.plan.Heading() + ", with " + b.plan.SweepKey + "=" + b.plan.SweepValues[run]
}

type backtestForm struct{ Policy, Set, Without, Sweep, Session, Labels string }

type backtestPage struct {
	Form backtestForm
	// Draft is the name under which the browser keeps what is typed into the form.
	Draft string
	// Ran is set if the problem or the report comes from the form as it is here.
	Ran     bool
	Problem string
	Report  *Report
	Runs    []tab
}

type tab struct {
	link
	Current bool
}

var backtestFrame = frame{Title: "Backtest", Section: "backtests"}

// backtestForm shows the form. It starts with the policy of the session in the query, or else of the newest session, or
// else the shipped policy.
func (s *site) backtestForm(v *pageRequest) error {
	form := backtestForm{Policy: policy.Shipped(), Session: v.query.Get("session")}
	from := form.Session
	for sum, err := range s.API.Sessions(v.Context(), nil) {
		if err == nil && from == "" && sum.Parent == "" {
			from = sum.Session
		}
		if from != "" {
			break
		}
	}
	if state, err := fold.Load(v.Context(), s.Log, from); err == nil && state.Policy() != "" {
		form.Policy = policyText(state.Policy())
	}
	return show(v, backtestFrame, "backtest", backtestPage{Form: form, Draft: "of " + form.Session})
}

// policyText converts a recorded policy, which is JSON, to YAML as a person would write it.
func policyText(recorded string) string {
	var tree yaml.Node
	if recorded == "" || yaml.Unmarshal([]byte(recorded), &tree) != nil {
		return recorded
	}
	unstyle(&tree)
	var text strings.Builder
	out := yaml.NewEncoder(&text)
	if out.SetIndent(2); errors.Join(out.Encode(&tree), out.Close()) != nil {
		return recorded
	}
	return text.String()
}

func unstyle(node *yaml.Node) {
	// A list of words stays on one line.
	if node.Kind != yaml.SequenceNode || len(node.Content) > 0 && node.Content[0].Kind != yaml.ScalarNode {
		node.Style = 0
	}
	for _, child := range node.Content {
		unstyle(child)
	}
}

func (s *site) runBacktest(v *pageRequest) error {
	v.Body = http.MaxBytesReader(v.w, v.Body, maxForm)
	if err := v.ParseForm(); err != nil {
		return badRequest("The form cannot be read: %v. It may have up to %d KiB.", err, maxForm>>10)
	}
	field := v.PostForm.Get
	b := &backtest{id: strings.ToLower(rand.Text()[:12]), form: backtestForm{
		field("policy"), field("set"), field("without"), strings.TrimSpace(field("sweep")), field("session"), field("labels"),
	}}
	if err := b.perform(v.Context(), source.FromLog(s.Log, s.Name), s.backtests.running); err != nil {
		b.problem, b.reports = problemText(err), nil
	}
	if v.Context().Err() == nil { // Nobody knows the address of a backtest that was given up.
		s.backtests.keep(b)
	}
	http.Redirect(v.w, v.Request, backtestPath(b.id), http.StatusSeeOther)
	return nil
}

// problemText names the form's field where the terminal would name a flag.
func problemText(err error) string {
	if field, ok := errors.AsType[plan.FieldError](err); ok {
		return "the " + field.Field + " field: " + field.Err.Error()
	}
	return err.Error()
}

func (b *backtest) perform(ctx context.Context, set *source.Set, running *semaphore.Weighted) (err error) {
	if b.plan, err = b.form.plan(); err != nil {
		return err
	}
	set.Filter.Sessions = strings.Fields(b.form.Session)
	set.Filter.Descendants = len(set.Filter.Sessions) > 0
	if set.Filter.Labels, err = plan.Labels(nonEmptyLines(b.form.Labels)); err != nil {
		return fmt.Errorf("labels: %w", err)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, backtestTime,
		errors.New("it takes more than a minute: choose fewer sessions, or use agentlog replay"))
	defer cancel()
	if running.Acquire(ctx, 1) != nil {
		return errors.New("other backtests have kept the server busy for a minute; run this one again")
	}
	defer running.Release(1)
	b.reports, b.notes, err = replay.Run(ctx, set, replay.Options{Candidates: b.plan.Candidates})
	for i := range b.reports {
		var kept []replay.Result
		for _, result := range b.reports[i].Sessions {
			if result.Verdict != replay.Unchanged {
				kept, b.findings = append(kept, result), b.findings+max(len(result.Findings), 1)
			}
		}
		b.reports[i].Sessions = kept
	}
	return err
}

func (f *backtestForm) plan() (p *plan.Plan, err error) {
	asked := plan.Request{Name: "this policy", Set: nonEmptyLines(f.Set), Without: nonEmptyLines(f.Without)}
	if len(asked.Set)+len(asked.Without) > maxEdits {
		return nil, fmt.Errorf("the page takes up to %d changes", maxEdits)
	}
	if strings.TrimSpace(f.Policy) != "" {
		if asked.Policy, err = policy.Parse([]byte(f.Policy)); err != nil {
			return nil, fmt.Errorf("the policy: %w", err)
		}
	}
	if f.Sweep != "" {
		asked.Sweep = &f.Sweep
	}
	if p, err = asked.Plan(); err == nil && len(p.SweepValues) > maxSweepValues {
		err = fmt.Errorf("the page sweeps up to %d values; agentlog replay takes more", maxSweepValues)
	}
	return p, err
}

// nonEmptyLines splits a form field into its lines, and drops the empty ones.
func nonEmptyLines(field string) (items []string) {
	for line := range strings.Lines(field) {
		if line = strings.TrimSpace(line); line != "" {
			items = append(items, line)
		}
	}
	return items
}

func (s *site) backtest(v *pageRequest) error {
	id := v.PathValue("backtest")
	b, ok := s.backtests.cache.Get(id)
	switch {
	case !ok: // The script fills the form in again.
		return showProblem(v, http.StatusNotFound, backtestPage{Draft: id, Problem: "That backtest is no longer kept. Run it again."})
	case b.problem != "":
		return showProblem(v, http.StatusUnprocessableEntity, backtestPage{Form: b.form, Draft: id, Ran: true, Problem: b.problem})
	}
	run, notes := b.run(v.query), b.notes
	notes.Skipped, notes.Broken = s.Notes.Skipped, append(slices.Clone(s.Notes.Broken), notes.Broken...)
	toRun := func(run int) string { return linkTo(backtestPath(b.id), nil, "run", strconv.Itoa(run)) + "#findings" }
	page := backtestPage{Form: b.form, Draft: id, Ran: true, Report: replayReport(b.plan, b.reports, notes, toRun)}
	for i, block := range page.Report.Words.Blocks {
		if block.InBrowser != "" {
			page.Report.Words.Blocks[i].Line = []screen.Span{screen.Quiet(block.InBrowser)}
		}
	}
	found := findingsOf(b.plan, b.reports, run)
	var err error
	if found.Rows, found.Pager, err = paged(v, "Findings", found.Rows, findingsPerPage, 1); err != nil {
		return err
	}
	found.Pager.anchor("findings")
	for i, f := range found.Rows {
		found.Rows[i].To = turnPath(f.Session.ID, max(f.Turn, 1), url.Values{"backtest": {b.id}, "run": v.query["run"]})
	}
	page.Report.Findings = []findings{found}
	for i, value := range b.plan.SweepValues {
		page.Runs = append(page.Runs, tab{link{value, toRun(i)}, i == run})
	}
	return show(v, backtestFrame, "backtest", page)
}

func showProblem(v *pageRequest, status int, page backtestPage) error {
	f := backtestFrame
	f.Nav, f.Main = v.nav(), render("backtest", page)
	v.write(status, f)
	return nil
}
