package recipe

import (
	"context"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/project"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/postgres"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/realpath"
	"github.com/agentlog/agentlog/projector"
)

// record is a recipe as a session holds it. A log may come from anyone, and a recipe names commands to run and
// an endpoint to send a key to. So it is signed, with a key that only this user has, and only on this machine.
type record struct {
	Recipe    jsontext.Value `json:"agentlog_run"`
	Signature string         `json:"signature,omitzero"`
}

var asRecorded = json.JoinOptions(json.Deterministic(true), json.OmitZeroStructFields(true), jsonv1.FormatDurationAsNano(true))

// AnySession is what to sign a recipe for if one runtime starts many sessions with it. No session has this id.
const AnySession = ""

// Record is the text for a session's [eventlog.Setup]. With an error it is unsigned, and resuming will take flags.
func (r *Recipe) Record(log eventlog.Log, session string) (string, error) {
	r.Log = nameOf(log, r.Log)
	data, err := json.Marshal(r, asRecorded)
	if err != nil {
		return "", err
	}
	signature, err := sign(session, data, true)
	text, _ := json.Marshal(record{data, signature}) // its parts have been encoded once already
	return string(text), err
}

// Recorded returns the recipe of a session, or nil if no command started it.
func Recorded(s *fold.State) *Recipe {
	r, _ := recorded(s)
	return r
}

func recorded(s *fold.State) (r *Recipe, stored record) {
	if json.Unmarshal([]byte(s.Setup().Recipe), &stored) != nil || json.Unmarshal(stored.Recipe, &r, asRecorded) != nil || r == nil {
		return nil, stored
	}
	r.Prompt = s.Setup().OwnPrompt()
	if r.PolicyFile != "" || r.PolicyDigest != "" || r.Served { // the first release's serve recorded nothing of its policy
		r.followed = s.AgentPolicy()
	}
	return r, stored
}

// Own reports whether this user started the session on this machine. In a log that is no longer where it was,
// the session must also stand as they left it, since a copy may have been in other hands.
func Own(ctx context.Context, log eventlog.Log, path string, s *fold.State) bool {
	r, stored := recorded(s)
	if r == nil || !stored.signedFor(s.Session(), AnySession) {
		return false
	}
	if r.recordedIn(nameOf(log, path)) {
		return true
	}
	hashes, err := heads(ctx, log, s)
	return err == nil && signed(s.Session(), hashes, string(log.Cache().Get(ctx, cacheVouched, s.Session())))
}

// Foreign reports whether a session's policy and approvals may be someone else's. Whoever writes to a database is trusted,
// so there only a session that names another log is foreign.
func Foreign(ctx context.Context, log eventlog.Log, path string, s *fold.State) bool {
	r, name := Recorded(s), nameOf(log, path)
	if r != nil && r.SendersPolicy {
		return true
	}
	if strings.HasPrefix(name, databasePrefix) {
		return r != nil && r.Log != name
	}
	return !Own(ctx, log, path, s)
}

// Continues reports whether a built recipe may take a session up unasked: it was started in this log, by this user unless that is a database,
// and with the same settings. An agent that has a name of its own may change all but its workspace.
func (r *Recipe) Continues(s *fold.State) bool {
	was, stored := recorded(s)
	switch {
	case was == nil || !was.recordedIn(r.Log) || was.Name != r.Name || was.Workspace != r.Workspace || was.SendersPolicy:
		return false
	case !strings.HasPrefix(r.Log, databasePrefix) && !stored.signedFor(s.Session(), AnySession):
		return false
	}
	return r.Name != New().Name || was.settings() == r.settings()
}

// recordedIn reports whether a recipe was recorded in the log that now has this name.
func (r *Recipe) recordedIn(log string) bool {
	return r.Log == log || r.Log != "" && r.Log == project.FormerPath(log)
}

// databasePrefix and a database's id stand for it in a recipe's Log. Whoever may write to one is trusted, since its workers share no key.
const databasePrefix = "database:"

func nameOf(log eventlog.Log, path string) string {
	if database, ok := log.(*postgres.Log); ok {
		return databasePrefix + database.ID()
	}
	return realpath.Of(path)
}

// settings leave out what only notes how the recipe was used, and the policies, which a session follows as they change.
func (r *Recipe) settings() string {
	bare := *r
	bare.Log, bare.Protect, bare.PolicyFile, bare.PolicyDigest, bare.Served = "", nil, "", "", false
	bare.Agents = slices.Clone(bare.Agents)
	for _, role := range bare.roles {
		role.PolicyFile, role.Rules = "", ""
	}
	text, _ := json.Marshal(&bare, asRecorded) // it has been encoded before
	return string(text)
}

func (r record) signedFor(sessions ...string) bool {
	return slices.ContainsFunc(sessions, func(session string) bool { return signed(session, r.Recipe, r.Signature) })
}

// heads take in the session's descendants, since an approval that is recorded there lets a command run too.
func heads(ctx context.Context, log eventlog.Log, s *fold.State) (hashes []byte, err error) {
	below, err := projector.Descendants(ctx, log, s.Session(), s.Children())
	for _, sum := range append(below, (*projector.State)(s).Summary()) {
		hashes = append(hashes, sum.Head.Hash[:]...)
	}
	return hashes, err
}

const cacheVouched = "vouched"

// Vouch signs where a session of this user's own stands. If that is lost, a moved log only takes flags again.
func Vouch(ctx context.Context, log eventlog.Log, s *fold.State) {
	hashes, err := heads(ctx, log, s)
	if err != nil {
		return
	}
	if signature, err := sign(s.Session(), hashes, false); err == nil {
		log.Cache().Put(ctx, cacheVouched, s.Session(), []byte(signature))
	}
}

// Harmless is the part of someone else's recipe that reaches nothing on this machine or beyond it.
func (r *Recipe) Harmless() *Recipe {
	return &Recipe{
		Name: r.Name, Endpoint: Endpoint{Model: r.Model, Settings: r.Settings},
		Prompt: r.Prompt, Tools: r.Tools, Result: r.Result, Revisions: r.Revisions, Progress: r.Progress, SendersPolicy: true,
		IsTeam: r.IsTeam, Team: r.Team.harmless(),
	}
}

// NeedsFile reports whether the recipe has more than flags can say.
func (r *Recipe) NeedsFile() bool {
	return len(r.MCP) > 0 || r.Fallback != nil || r.Reviewer != nil || r.Recheck != "" || r.ProgressCheck != "" || r.Memory != "" ||
		len(r.Secrets) > 0 || len(r.Agents) > 0 || r.IsTeam && r.Team != r.Team.harmless()
}

// Reaches lists what the recipe would run, change or send to, as pairs of a name and a value.
func (r *Recipe) Reaches() (pairs [][2]string) {
	add := func(name string, values ...string) {
		if value := strings.TrimSpace(strings.Join(values, " ")); value != "" {
			pairs = append(pairs, [2]string{name, value})
		}
	}
	add("model", r.Model)
	add("base URL", r.url())
	if r.Fallback != nil {
		add("fallback", r.Fallback.Model, r.Fallback.url())
	}
	if r.Reviewer != nil {
		add("reviewer", r.Reviewer.Model, r.Reviewer.url())
	}
	for name, role := range r.roles {
		add(name, role.Model, role.url())
	}
	add("memory", r.Memory)
	add("workspace", r.Workspace)
	for _, server := range r.MCP {
		add("MCP server", append([]string{server.URL}, server.Command...)...)
	}
	add("goal check", r.GoalCheck)
	add("smoke check", r.Team.Smoke)
	add("recheck", r.Recheck)
	add("progress check", r.ProgressCheck)
	return pairs
}

// Masked reports whether a secret was written into the recipe itself, so that what was recorded lacks it.
func Masked(s *fold.State) bool { return strings.Contains(s.Setup().Recipe, eventlog.Masked) }
