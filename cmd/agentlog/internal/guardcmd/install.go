package guardcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/plan"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/policyfile"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view/reportview"
	"github.com/agentlog/agentlog/internal/clients"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/guard"
	"github.com/agentlog/agentlog/internal/guard/setup"
	"github.com/agentlog/agentlog/internal/peek"
	"github.com/agentlog/agentlog/internal/procmark"
	"github.com/agentlog/agentlog/internal/realpath"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/replay/source"
	"github.com/agentlog/agentlog/runtime/policy"
)

// shippedPolicy is the policy that install uses unless it is given another.
const shippedPolicy = "builtin:guard"

var errInsideAgent = errors.New("an agent may not change a guard: this process was started by one of its commands, so ask a person to do this")

type installCommand struct {
	env             *cli.Env
	policy          string
	project, dryRun bool
	allow           bool
}

type installDocument struct {
	targetDocument
	Policy  string `json:"policy"`
	Program string `json:"program"`
	Allow   bool   `json:"allow"`
	DryRun  bool   `json:"dry_run"`
	// Changed is false if the settings had this very hook already.
	Changed bool `json:"changed"`
	// Backtest is null if there is no recent session, or they could not be read in time.
	Backtest   *replay.Summary `json:"backtest"`
	Unenforced []unenforced    `json:"unenforced"`
	// Problems are what status would now report.
	Problems []setup.Problem `json:"problems"`
}

func newInstallCommand(env *cli.Env) *cobra.Command {
	c := &installCommand{env: env}
	cmd := &cobra.Command{
		Use:   "install claude-code|codex",
		Short: "Add the guard's hook to a client's settings",
		Long: `install first shows what the policy would have done to the client's recent sessions, and names the controls that
this client cannot enforce. It then adds a hook to the client's settings, and leaves all else in them as it is.
Run it again to choose another policy, or after agentlog has moved.

Guarded sessions go to the log of the project that they work in, unless --log names one for all of them.`,
		Example: `  agentlog guard install claude-code
  agentlog guard install codex --policy policy.yaml --project
  agentlog guard install claude-code --policy policy.yaml --dry-run`,
		Args:      clientOperand(1),
		ValidArgs: setup.Clients,
		PreRun:    env.KeepPrivate,
		RunE:      c.run,
	}
	cmd.Flags().StringVar(&c.policy, "policy", "", "enforce this policy `FILE`, or a built-in policy (default: the one that is installed, else guard)")
	cmd.Flags().BoolVar(&c.project, "project", false, "guard only the sessions of the current project")
	cmd.Flags().BoolVar(&c.allow, "allow", false, "have Claude Code run what the policy allows, without its own prompts")
	cmd.Flags().BoolVar(&c.dryRun, "dry-run", false, "say what would happen, and change nothing")
	return cmd
}

func (c *installCommand) run(cmd *cobra.Command, args []string) error {
	if cmd.Flags().Changed("policy") && c.policy == "" { // A script may have left a variable unset.
		return cli.UsageError(cmd, errors.New("--policy is empty"))
	}
	if c.allow && (args[0] != clients.ClaudeCode || c.policy == "") {
		return cli.UsageError(cmd, errors.New("--allow is for claude-code only, and needs a --policy that says what may run without a prompt"))
	}
	if !c.dryRun && procmark.InsideAny() {
		return errInsideAgent
	}
	target, err := targetOf(args[0], c.project)
	if err != nil {
		return err
	}
	hook, err := c.hook(target)
	if err != nil {
		return err
	}
	p, text, err := policyWithText(hook.Policy)
	if err != nil {
		return err
	}
	change, err := target.Install(hook)
	if err != nil {
		return err
	}
	doc := installDocument{
		targetDocument: documentOf(target, change.File), Policy: hook.Policy, Program: hook.Program, Allow: hook.Allow, DryRun: c.dryRun,
		Changed: change.Changes(), Unenforced: unenforcedIn(target.Client, p),
	}
	page, err := c.backtest(cmd.Context(), p, &doc)
	if err != nil {
		return err
	}
	if !c.dryRun {
		if err := change.Apply(text); err != nil {
			return err
		}
		here, _ := currentProject() // Without one, only the user's settings count.
		doc.Problems = target.Status(here).Problems
	}
	return cli.Print(c.env, doc, func() *screen.Page { return doc.addTo(page) })
}

// hook returns the command for the client to run. What the flags leave out stays as it is installed.
func (c *installCommand) hook(target setup.Target) (hook setup.Hook, err error) {
	hook = target.Hook()
	if hook.Program, err = lastingProgram(); err != nil {
		return hook, err
	}
	if c.policy != "" || hook.Policy == "" {
		hook.Allow = c.allow // It was chosen for one policy, and does not carry over to another.
		if hook.Policy, err = lastingPolicy(cmp.Or(c.policy, shippedPolicy)); err != nil {
			return hook, err
		}
	}
	switch log := c.env.Log; {
	case log.Flag == "" && os.Getenv("AGENTLOG_LOG") == "":
	case log.IsDatabase():
		hook.Log = log.Name
		c.env.Warn("No password goes in the settings. If the database needs one, put it in ~/.pgpass, or every call is denied.")
	default: // A hook that cannot open its log would deny every call.
		hook.Log = realpath.Of(log.Name)
		if _, err := os.Stat(filepath.Dir(hook.Log)); err != nil {
			return hook, fmt.Errorf("the log's folder: %w", err)
		} else if info, err := os.Stat(hook.Log); err == nil && info.Size() > 0 && !cli.IsLogFile(hook.Log) {
			return hook, fmt.Errorf("%s is not a log", log.Name)
		}
	}
	return hook, nil
}

// lastingPolicy returns the reference by which a hook can read a policy from any folder.
func lastingPolicy(name string) (string, error) {
	ref, err := policyfile.Resolve(name, "")
	if err != nil || policyfile.IsBuiltIn(ref) {
		return ref, err
	}
	if _, err := os.Stat(ref); err != nil {
		return "", fmt.Errorf("read the policy: %w; the built-in policies are %s", err, strings.Join(policyfile.Names(), ", "))
	}
	if policyfile.Reusable(ref) == "" {
		return "", fmt.Errorf("the hook reads its policy at every call, so %s must be a regular file", ref)
	}
	// With the real folder, agentlog review finds the confirmed copy however a person spells the path.
	return filepath.Join(realpath.Of(filepath.Dir(ref)), filepath.Base(ref)), nil
}

// goRunFolder matches the places in which go run keeps a program: its temporary folder, and the build cache.
var goRunFolder = regexp.MustCompile(`/go-build\d+/b\d+/exe/[^/]+$|/[0-9a-f]{2}/[0-9a-f]{64}-d/[^/]+$`)

// lastingProgram returns the path by which a hook can find this program later. It prefers the name on PATH, since a
// package manager keeps that while the file that it leads to changes with each release.
func lastingProgram() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	if goRunFolder.MatchString(filepath.ToSlash(self)) {
		return "", errors.New("go run will remove this program, and the hook with it; put agentlog in a lasting place with go install, and run that")
	}
	if named, err := exec.LookPath("agentlog"); err == nil && realpath.Of(named) == realpath.Of(self) {
		return named, nil
	}
	return self, nil
}

// policyWithText returns a policy with the very text that it was read from.
func policyWithText(ref string) (p *policy.Policy, text []byte, err error) {
	// This has the better errors, and refuses a file that waits for a review because of one of our own runtime's commands.
	if p, err = policyfile.Read(ref); err != nil || policyfile.IsBuiltIn(ref) {
		return p, nil, err
	}
	text = peek.File(ref, controls.MaxFileSize+1)
	p, err = policy.Parse(text)
	return p, text, err
}

// backtest tries the policy on the client's recent sessions. It puts the summary in doc, and returns the report.
// Sessions that cannot be read are no reason to leave the client unguarded, so only an interrupt is an error.
func (c *installCommand) backtest(ctx context.Context, p *policy.Policy, doc *installDocument) (*screen.Page, error) {
	bounded, cancel := context.WithTimeout(ctx, recentTime)
	defer cancel()
	tried := &plan.Plan{
		Title:      strings.TrimPrefix(doc.Policy, "builtin:") + " on recent sessions of " + setup.Title(doc.Client),
		Candidates: []*replay.Candidate{replay.Under(p)},
	}
	var (
		reports []replay.Report
		notes   source.Notes
	)
	set, err := recentSessions(bounded, doc.Client, time.Now().Add(-recentAge), recentFiles)
	if set != nil {
		var endProgress func()
		set.Progress, endProgress = screen.Progress(c.env.Stderr, "trying the policy")
		reports, notes, err = replay.Run(bounded, set, replay.Options{Candidates: tried.Candidates, Examples: 4})
		endProgress()
	}
	page := new(screen.Page)
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil:
		page.Line(screen.Caution("The policy could not be tried on recent sessions (" + err.Error() + "). agentlog replay has no limit of time."))
	case set == nil || reports[0].Summary.Sessions == 0:
		page.Line(screen.Quiet(setup.Title(doc.Client) + " has no session from the last 30 days to try the policy on."))
	default:
		doc.Backtest, page = &reports[0].Summary, reportview.Replay(tried, reports, notes)
	}
	return page, nil
}

// addTo says after the backtest what the client cannot do, what has been done, and what is left for the user.
func (d *installDocument) addTo(page *screen.Page) *screen.Page {
	if page.Gap(); len(d.Unenforced) > 0 {
		page.Line(screen.Caution(setup.Title(d.Client) + " cannot enforce these controls:"))
		table := screen.Table{Indent: screen.Indent, Align: "ll"}
		for _, u := range d.Unenforced {
			table.Row(screen.Name(u.Control), screen.Plain(u.Reason))
		}
		page.Table(&table)
		page.Gap()
	}
	switch {
	case d.DryRun && d.Changed:
		page.Line(screen.Plain("Nothing has been changed. Without --dry-run, the hook goes in "), screen.Name(d.Settings), screen.Plain("."))
		return page
	case d.Changed:
		page.Line(screen.Good("Installed"), screen.Plain(" the guard for "+d.title()+", in "), screen.Name(d.Settings), screen.Plain("."))
	default:
		page.Line(screen.Plain("The guard for "+d.title()+" is installed already, in "), screen.Name(d.Settings), screen.Plain("."))
	}
	page.Line(screen.Plain("Its policy is "), screen.Name(d.Policy), screen.Plain(". It holds from the next session on."))
	if d.Allow {
		page.Line(screen.Caution("What the policy allows runs without Claude Code's own prompts."))
	}
	if !clients.Of(d.Client).HookCanHalt {
		page.Line(screen.Caution("No hook can end a run of " + setup.Title(d.Client) + ". After a stop its calls and new prompts are refused, " +
			"but a model that keeps trying spends until you interrupt it."))
	}
	if len(d.Problems) > 0 {
		page.Gap()
		page.Line(screen.Caution("It does not run yet:"))
		addProblems(page, d.Problems)
	}
	page.Gap()
	page.Line(screen.Quiet("To check it: agentlog guard status. To remove it: " + d.commandLine("uninstall")))
	return page
}

// unenforced is a control that a client cannot enforce.
type unenforced struct {
	Control string `json:"control"`
	Reason  string `json:"reason"`
}

func unenforcedIn(client string, p *policy.Policy) (all []unenforced) {
	for _, gap := range guard.Unenforced(client, (*controls.Policy)(p)) {
		all = append(all, unenforced{gap.Control, gap.Why})
	}
	return all
}
