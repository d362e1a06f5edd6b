package journal

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/lru"
	"github.com/agentlog/agentlog/internal/spelling"
	"github.com/agentlog/agentlog/internal/traffic"
	"github.com/agentlog/agentlog/runtime"
)

// Config says how a journal records.
type Config struct {
	// Policy has the budgets that hold for each conversation.
	Policy *controls.Policy
	// OneBudget makes the budgets hold also for all that the journal records together, as one run of a program.
	OneBudget bool
	// Standing is set for a listener that any number of programs may use.
	Standing bool
	// Labels are given to every session. A request's own labels take precedence.
	Labels map[string]string
	// Secrets are masked in all that is stored.
	Secrets []string
	// Folder is the program's working folder, if that is known.
	Folder string
}

// RunLabel names the label whose value is the same in all that one journal records, and differs for any other journal.
const RunLabel = "recording"

// standingPrefix begins the value of [RunLabel] for a standing listener.
const standingPrefix = "listener-"

const maxLabelBytes = 64 << 10

// A journal may run for weeks, so it keeps only the latest of these.
const (
	maxAddedSecrets = 1024
	maxListed       = 10_000
)

// Journal records exchanges. It is safe for concurrent use.
type Journal struct {
	log      eventlog.Log
	config   Config
	run      string            // the value of [RunLabel]
	operator *runtime.Operator // reads the kill switch
	limits   *limits
	cost     *costLimit
	broken   error // why the policy cannot be applied
	items    itemCache
	// evicted finds a session that has left memory, by its last reply.
	evicted *lru.Cache[key, string]
	listed  *lru.Cache[string, struct{}]

	mu           sync.Mutex
	clock        uint64 // counts what happens, to put it in order
	sessions     map[string]*session
	families     map[string]*family        // by the id of the root
	inFlight     map[*Pending]*reservation // is kept only under a policy
	used         usage                     // by all that it has recorded, if they have one budget
	interruption string                    // is set by [Journal.Interrupt]
	added        []string
	secrets      *spelling.Set
	secretsAt    uint64      // when they last changed
	sweeper      *time.Timer // is set while any session is in memory
	failed       error       // is the first failure to end an idle session
	closed       bool
}

// New returns a journal that writes to log. Call [Journal.Close] when the traffic has ended.
func New(log eventlog.Log, config Config) *Journal {
	j := &Journal{log: log, config: config, sessions: map[string]*session{}, families: map[string]*family{}, secrets: secretsOf(config.Secrets)}
	j.run, j.inFlight = randomName(), map[*Pending]*reservation{}
	if config.Standing {
		j.run = standingPrefix + j.run
	}
	j.evicted = lru.New[key, string](maxEvicted)
	j.listed = lru.New[string, struct{}](maxListed)
	if j.operator, j.broken = runtime.Operate(log); j.broken != nil {
		return j
	}
	if j.limits, j.broken = newLimits(log, config.Policy); j.limits != nil {
		j.cost = j.limits.cost
	}
	return j
}

// AddSecrets has more values masked from now on. It is cheap for those that it has been given before.
func (j *Journal) AddSecrets(secrets ...string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, secret := range secrets {
		if len(secret) >= minSecret && !slices.Contains(j.added, secret) {
			j.added = append(j.added[max(len(j.added)+1-maxAddedSecrets, 0):], secret)
			j.secrets, j.secretsAt = secretsOf(slices.Concat(j.config.Secrets, j.added)), j.tick()
		}
	}
}

// Sessions lists the last 10,000 sessions that the journal has written to, the oldest first.
func (j *Journal) Sessions() []string { return slices.Collect(j.listed.Keys) }

// Begin joins a request to a session, and records it. The error is a [*Refusal] if the request must not be sent.
// After it has succeeded, [Pending.Finish] must be called once, whatever becomes of the request.
func (j *Journal) Begin(ctx context.Context, from traffic.Request) (*Pending, error) {
	return j.begin(ctx, from, j.limits != nil)
}

// BeginUnlessKilled is like [Journal.Begin], which looks at the kill switch only under a policy. This always does.
func (j *Journal) BeginUnlessKilled(ctx context.Context, from traffic.Request) (*Pending, error) {
	return j.begin(ctx, from, true)
}

func (j *Journal) begin(ctx context.Context, from traffic.Request, obeysKill bool) (*Pending, error) {
	if j.broken != nil {
		return nil, j.broken
	}
	r, err := j.read(from)
	if err != nil {
		return nil, eventlog.Invalid(fmt.Errorf("the request cannot be read: %w", err))
	}
	p := &Pending{journal: j, request: r, obeysKill: obeysKill, own: history{}.with(r.messages)}
	if err = j.loadCandidates(ctx, p); err != nil {
		return nil, err
	}
	if err = j.copySideResults(ctx, p); err != nil {
		return nil, err
	}
	busy, err := p.join(true)
	if err != nil {
		return nil, err
	}
	if err = p.begin(ctx, busy); err != nil {
		p.release(nil, nil)
		return nil, err
	}
	return p, nil
}

func (j *Journal) read(from traffic.Request) (*request, error) {
	root, err := scanObject(from.Body)
	if err != nil {
		return nil, err
	}
	j.AddSecrets(credentialsIn(root)...)
	with := j.readerFor(shownIn(root))
	from.At = cmp.Or(from.At, eventlog.At(time.Now()))
	r, err := readRequest(from, root, with)
	if err != nil {
		return nil, err
	}
	r.labels = map[string]string{}
	size := 0
	for name, value := range fold.WithLabels(j.config.Labels, from.Labels) {
		r.labels[r.mask(name)], size = r.mask(value), size+len(name)+len(value)
	}
	if r.labels[RunLabel] = j.run; size > maxLabelBytes {
		return nil, fmt.Errorf("its labels are %w: the limit is %d KiB", eventlog.ErrTooLarge, maxLabelBytes>>10)
	}
	if r.setup.Folder == nil && j.config.Folder != "" {
		r.setup.Folder = &eventlog.Folder{Path: r.mask(j.config.Folder)}
	}
	return r, nil
}

func (j *Journal) tick() uint64 {
	j.clock++
	return j.clock
}
