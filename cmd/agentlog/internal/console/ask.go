package console

import (
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view/sessionview"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls/toolcall"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
)

var (
	errLater   = errors.New("the person will answer later")
	errMovedOn = errors.New("the session has moved on")
	errUnclear = errors.New("that is none of the answers")
)

// settleTime is how long a question ignores input after a new message from the user has changed it. What is typed in
// that time was meant for the question as it stood before.
const settleTime = 750 * time.Millisecond

// ask asks the person about one call, until they answer or the session moves past event seq. It reports whether the run
// should go on.
func (c *Console) ask(ctx context.Context, p projector.Pending, seq uint64) (goOn bool, err error) {
	q := question{Console: c, call: p.Call, subject: sessionview.CallLabel(p), seq: seq, seen: projector.LastSeq(p.Unheard)}
	q.isCommand = toolcall.HasCommand(p.Tool, p.Args)
	put := q.approval
	switch p.Reason {
	case projector.WaitInDoubt:
		put = q.resolution
	case projector.WaitQuestion:
		put = q.reply
	default:
	}
	c.lines.discard()
	c.feed.print(sessionview.Question(p, c.Session))
	if c.asked.call == q.call && c.asked.seen < q.seen {
		time.Sleep(settleTime)
		c.lines.discard()
	}
	c.asked = q
	for {
		switch err := put(ctx); {
		case err == nil || errors.Is(err, errMovedOn) || errors.Is(err, runtime.ErrNewMessage):
			return true, nil
		case errors.Is(err, runtime.ErrNotPending) || errors.Is(err, runtime.ErrLate):
			c.feed.notice(screen.Caution(err.Error()))
			return true, nil
		case errors.Is(err, errLater) || ctx.Err() != nil:
			return false, ctx.Err()
		default:
			c.feed.notice(screen.Bad(err.Error()))
		}
	}
}

// question is one pending call, as it is put to the person.
type question struct {
	*Console
	call, subject string
	seq           uint64
	seen          uint64 // the last of the user's messages that the question shows
	isCommand     bool
}

func (q question) approval(ctx context.Context) error {
	always := "[a]lways in this session"
	if q.isCommand {
		always = "[a]lways this command"
	}
	answer, rest, err := q.read(ctx, "Run "+q.subject+"? [y]es, [n]o and why, "+always+", [e]dit, [l]ater: ")
	if err != nil {
		return err
	}
	by, seen := runtime.By(q.By), runtime.Seen(q.seen)
	switch {
	case answer == "n" || answer == "no":
		return q.Runtime.Deny(ctx, q.Session, q.call, by, runtime.Because(rest))
	case answer == "e" || answer == "edit":
		if rest == "" {
			if rest, err = q.line(ctx, "The new arguments, as JSON on one line: "); err != nil {
				return err
			}
		}
		return q.Runtime.Approve(ctx, q.Session, q.call, by, seen, runtime.WithArgs(rest))
	case rest != "": // "yes but ..." does not approve.
		return errUnclear
	case answer == "y" || answer == "yes":
		return q.Runtime.Approve(ctx, q.Session, q.call, by, seen)
	case answer == "a" || answer == "always":
		return q.Runtime.Approve(ctx, q.Session, q.call, by, seen, runtime.ForSession())
	}
	return errUnclear
}

// resolution asks whether a call in doubt took effect.
func (q question) resolution(ctx context.Context) error {
	answer, why, err := q.read(ctx, "Did "+q.subject+" take effect? [d]one, [n]ot done, [u]nknown, [l]ater: ")
	if err != nil {
		return err
	}
	outcome, known := map[string]eventlog.Outcome{
		"d": eventlog.OutcomeOK, "done": eventlog.OutcomeOK, "u": eventlog.OutcomeUnknown, "unknown": eventlog.OutcomeUnknown,
		"n": eventlog.OutcomeNotRun, "not done": eventlog.OutcomeNotRun, "not-done": eventlog.OutcomeNotRun,
	}[strings.TrimSpace(answer+" "+why)]
	if !known {
		return errUnclear
	}
	return q.Runtime.Resolve(ctx, q.Session, q.call, outcome, runtime.By(q.By))
}

// reply takes the answer to the model's own question. Any words are an answer, so only an empty line puts it off.
func (q question) reply(ctx context.Context) error {
	answer, err := q.line(ctx, "Your answer, or nothing to answer later: ")
	if err != nil {
		return err
	}
	if answer == "" {
		return errLater
	}
	return q.Runtime.Complete(ctx, q.Session, q.call, answer, runtime.By(q.By))
}

// read returns the first word of an answer, in lower case, and the rest.
func (q question) read(ctx context.Context, prompt string) (answer, rest string, err error) {
	line, err := q.line(ctx, prompt)
	answer, rest, _ = strings.Cut(line, " ")
	answer = strings.ToLower(strings.TrimRight(answer, ",:"))
	if answer == "l" || answer == "later" {
		err = errLater
	}
	return answer, strings.TrimSpace(rest), err
}

// line prompts for one line. It gives up if the session moves on meanwhile.
func (q question) line(ctx context.Context, prompt string) (string, error) {
	moved := q.feed.waitChannel(q.seq + 1)
	if moved == nil {
		return "", errMovedOn
	}
	_, _ = io.WriteString(q.Progress, prompt) // If the prompt cannot be written, nobody will answer it.
	err := errLater
	select {
	case line, ok := <-q.lines.next():
		q.lines.taken()
		if ok {
			return strings.TrimSpace(line), nil
		}
	case <-moved:
		err = errMovedOn
	case <-ctx.Done():
	}
	_, _ = io.WriteString(q.Progress, "\n")
	return "", err
}
