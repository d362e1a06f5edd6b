package runtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/tokencount"
)

type outputArgs struct {
	ID     string `json:"id" jsonschema:"The id that stands where the output was clipped"`
	Offset int    `json:"offset" jsonschema:"The byte to start at"`
}

// outputTool makes read_output, by which the model reads the rest of an output that was clipped. It starts from the
// recorded clip, so it cannot reach what a hook has withheld.
func outputTool(log eventlog.Log) Tool {
	read := func(ctx context.Context, call Call, args outputArgs) (string, error) {
		clip, whole, err := clippedText(ctx, log, call.Session, args.ID)
		if err != nil {
			return "", err
		}
		if args.Offset < 0 || args.Offset >= len(whole) {
			return "", fmt.Errorf("the offset must be from 0 to %d", len(whole)-1)
		}
		return page(whole, args.Offset, tokencount.Content(clip.Content)), nil
	}
	return Func("read_output", "Read more of an output that was clipped.", read, Read, Concurrent, builtin(eventlog.BuiltinOutput))
}

// page returns a part of an output. It is as long as what was shown at first, since that is known to fit.
func page(whole string, from, tokens int) string {
	for from > 0 && !utf8.RuneStart(whole[from]) {
		from--
	}
	const minTokens = 100
	text := tokencount.Prefix(whole[from:], max(tokens, minTokens))
	if to := from + len(text); to < len(whole) {
		return fmt.Sprintf("%s\n[These are bytes %d to %d of %d. To read on, use the offset %[3]d.]", text, from, to, len(whole))
	}
	return text
}

var errNoOutput = errors.New("no clipped output has that id")

// clippedText finds a clip by the id that the model was shown, and the whole text that it was cut from.
func clippedText(ctx context.Context, log eventlog.Log, session, id string) (clip eventlog.Clip, whole string, err error) {
	var at, source uint64
	if _, err := fmt.Sscanf(id, "%d-%d", &at, &source); err != nil {
		return clip, "", errNoOutput
	}
	body, err := bodyAt(ctx, log, session, at)
	clipped, ok := body.(*eventlog.Clipped)
	if !ok || clipped.Control == controls.ControlOperator {
		return clip, "", cmp.Or(err, errNoOutput)
	}
	i := slices.IndexFunc(clipped.Clips, func(c eventlog.Clip) bool { return c.Source == source })
	if i < 0 {
		return clip, "", errNoOutput
	}
	body, err = bodyAt(ctx, log, session, source)
	if whole = fold.TextOf(body); whole == "" {
		return clip, "", cmp.Or(err, errors.New("that output has no text"))
	}
	return clipped.Clips[i], whole, nil
}

// bodyAt is nil if the session has no such event.
func bodyAt(ctx context.Context, log eventlog.Log, session string, seq uint64) (eventlog.Body, error) {
	for e, err := range eventlog.Events(log.Read(ctx, session, max(seq, 1)-1)) {
		return e.Body, err
	}
	return nil, nil
}
