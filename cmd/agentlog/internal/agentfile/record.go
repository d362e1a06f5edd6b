package agentfile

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

// signedConfig is a Config as a session stores it. A log may come from anyone, and a Config names commands to run and a
// server to send a key to. So it is signed, with a key that only this user has, and only on this machine.
type signedConfig struct {
	Config    jsontext.Value `json:"agentlog_run"`
	Signature string         `json:"signature,omitzero"`
}

var recordOptions = json.JoinOptions(json.Deterministic(true), json.OmitZeroStructFields(true), jsonv1.FormatDurationAsNano(true))

// AnySession is the session to sign a Config for when one service starts many sessions with it. No session has this id.
const AnySession = ""

// Record returns the signed text for a session's [eventlog.Setup]. If signing fails, it returns the unsigned text with
// the error, and resuming that session will take flags.
func (r *Config) Record(log eventlog.Log, session string) (string, error) {
	r.Log = logName(log, r.Log)
	data, err := json.Marshal(r, recordOptions)
	if err != nil {
		return "", err
	}
	signature, err := sign(session, data, true)
	text, _ := json.Marshal(signedConfig{data, signature}) // This cannot fail, since its parts are encoded already.
	return string(text), err
}

// Recorded returns the Config that a session has recorded, or nil if a program other than this command started it. It
// does not check the signature; IsOwn does.
func Recorded(s *fold.State) *Config {
	r, _ := decodeRecorded(s)
	return r
}

func decodeRecorded(s *fold.State) (r *Config, stored signedConfig) {
	if json.Unmarshal([]byte(s.Setup().Recipe), &stored) != nil || json.Unmarshal(stored.Config, &r, recordOptions) != nil || r == nil {
		return nil, stored
	}
	r.Prompt = s.Setup().OwnPrompt()
	if r.PolicyFile != "" || r.PolicyDigest != "" || r.IsService { // The first release's serve recorded no policy file.
		r.lastPolicy = s.AgentPolicy()
	}
	return r, stored
}

// IsOwn reports whether this user started the session on this machine. If the log has moved, the session must also be
// unchanged since SignHeads, because a copy may have been in other hands.
func IsOwn(ctx context.Context, log eventlog.Log, path string, s *fold.State) bool {
	r, stored := decodeRecorded(s)
	if r == nil || !stored.signedFor(s.Session(), AnySession) {
		return false
	}
	if r.recordedIn(logName(log, path)) {
		return true
	}
	hashes, err := headHashes(ctx, log, s)
	return err == nil && signed(s.Session(), hashes, string(log.Cache().Get(ctx, cacheSignedHeads, s.Session())))
}

// IsForeign reports whether a session's policy and approvals may be someone else's. Whoever can write to a database is
// trusted, so there only a session that was recorded in another log is foreign.
func IsForeign(ctx context.Context, log eventlog.Log, path string, s *fold.State) bool {
	r, name := Recorded(s), logName(log, path)
	if r != nil && r.ForeignPolicy {
		return true
	}
	if strings.HasPrefix(name, databasePrefix) {
		return r != nil && r.Log != name
	}
	return !IsOwn(ctx, log, path, s)
}

// MayDrive reports whether a service that was built from r may take a session up without being asked. The session must
// have been started in this log, with the same settings, and by this user unless the log is a database. An agent that
// has a name of its own may have changed any setting but its workspace.
func (r *Config) MayDrive(s *fold.State) bool {
	was, stored := decodeRecorded(s)
	switch {
	case was == nil || !was.recordedIn(r.Log) || was.Name != r.Name || was.Workspace != r.Workspace || was.ForeignPolicy:
		return false
	case !strings.HasPrefix(r.Log, databasePrefix) && !stored.signedFor(s.Session(), AnySession):
		return false
	}
	return r.Name != New().Name || was.identity() == r.identity()
}

// recordedIn reports whether a Config was recorded in the log that now has this name.
func (r *Config) recordedIn(log string) bool {
	return r.Log == log || r.Log != "" && r.Log == project.FormerPath(log)
}

// databasePrefix comes before a database's id in Config.Log. Whoever can write to a database is trusted, since its
// workers share no signing key.
const databasePrefix = "database:"

func logName(log eventlog.Log, path string) string {
	if database, ok := log.(*postgres.Log); ok {
		return databasePrefix + database.ID()
	}
	return realpath.Of(path)
}

// identity encodes the settings that make two agents the same. It leaves out the notes on how the Config was used, and
// the policies, since a session follows changes to those.
func (r *Config) identity() string {
	bare := *r
	bare.Log, bare.Protect, bare.PolicyFile, bare.PolicyDigest, bare.IsService = "", nil, "", "", false
	bare.Agents = slices.Clone(bare.Agents)
	for _, role := range bare.roles {
		role.PolicyFile, role.Rules = "", ""
	}
	text, _ := json.Marshal(&bare, recordOptions) // This cannot fail, since it has been encoded before.
	return string(text)
}

func (r signedConfig) signedFor(sessions ...string) bool {
	return slices.ContainsFunc(sessions, func(session string) bool { return signed(session, r.Config, r.Signature) })
}

// headHashes joins the hashes of the last events of a session and its descendants. The descendants count because an
// approval recorded in one of them also lets a command run.
func headHashes(ctx context.Context, log eventlog.Log, s *fold.State) (hashes []byte, err error) {
	below, err := projector.Descendants(ctx, log, s.Session(), s.Children())
	for _, sum := range append(below, (*projector.State)(s).Summary()) {
		hashes = append(hashes, sum.Head.Hash[:]...)
	}
	return hashes, err
}

const cacheSignedHeads = "vouched"

// SignHeads signs the current state of a session that this user owns, so that IsOwn still holds if the log is moved.
// Failures are ignored: without the signature, resuming in a moved log only takes flags again.
func SignHeads(ctx context.Context, log eventlog.Log, s *fold.State) {
	hashes, err := headHashes(ctx, log, s)
	if err != nil {
		return
	}
	if signature, err := sign(s.Session(), hashes, false); err == nil {
		log.Cache().Put(ctx, cacheSignedHeads, s.Session(), []byte(signature))
	}
}

// SafeSubset returns the part of someone else's Config that runs no command, and names no file, server or key.
func (r *Config) SafeSubset() *Config {
	return &Config{
		Name: r.Name, Endpoint: Endpoint{Model: r.Model, Settings: r.Settings},
		Prompt: r.Prompt, Tools: r.Tools, Result: r.Result, Revisions: r.Revisions, Progress: r.Progress, ForeignPolicy: true,
		Questions: r.Questions,
		IsTeam:    r.IsTeam, Team: r.Team.safeSubset(),
	}
}

// NeedsFile reports whether the Config has settings that only an agent file can give, and no flag.
func (r *Config) NeedsFile() bool {
	return len(r.MCP) > 0 || r.Fallback != nil || r.Reviewer != nil || r.Recheck != "" || r.ProgressCheck != "" || r.Memory != "" ||
		len(r.Secrets) > 0 || len(r.Agents) > 0 || r.IsTeam && r.Team != r.Team.safeSubset()
}

// Access lists what the agent would run, change or send to, as pairs of a name and a value.
func (r *Config) Access() (pairs [][2]string) {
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

// HasMaskedSecret reports whether the agent's settings held a secret, which the session's record of them therefore
// lacks.
func HasMaskedSecret(s *fold.State) bool { return strings.Contains(s.Setup().Recipe, eventlog.Masked) }
