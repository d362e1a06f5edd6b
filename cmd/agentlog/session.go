package main

import (
	"context"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/recipe"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay/source"
	"github.com/agentlog/agentlog/runtime"
)

// found is a session with its tree.
type found struct {
	*fold.State
	// root is its eldest ancestor, or itself. That has the recipe, and own says whether this user started it here.
	root  *fold.State
	own   bool
	below []projector.Summary
}

// maxSuccessors ends a walk along labels, which a person can make into a circle.
const maxSuccessors = 1000

// find folds the session whose id has this part, or the later import that stands for it.
func (a *app) find(ctx context.Context, log eventlog.Log, part string) (f found, err error) {
	id, err := source.Resolve(ctx, log, part)
	if err == nil {
		f, err = load(ctx, log, id)
	}
	for n := 0; err == nil && n < maxSuccessors && f.Started().Origin != nil; n++ {
		successor := f.Labels()[projector.LabelSuperseded]
		if head, _ := log.Head(ctx, successor); head.Seq == 0 { // It has none, or the log lacks it.
			break
		}
		f, err = load(ctx, log, successor)
	}
	f.own = err == nil && recipe.Own(ctx, log, a.log, f.root)
	return f, err
}

func load(ctx context.Context, log eventlog.Log, id string) (f found, err error) {
	operator, err := runtime.Operate(log)
	if err != nil {
		return f, err
	}
	if f.State, err = fold.Load(ctx, log, id); err != nil {
		return f, err
	}
	if f.below, err = projector.Descendants(ctx, log, id, f.Children()); err != nil {
		return f, err
	}
	f.root = f.State
	if root := operator.Root(ctx, id); root != id {
		if eldest, err := fold.Load(ctx, log, root); err == nil { // a child can be copied without it
			f.root = eldest
		}
	}
	return f, nil
}

// peek is find for a command that has no further use for the log.
func (a *app) peek(ctx context.Context, part string) (found, error) {
	log, err := a.attach(ctx)
	if err != nil {
		return found{}, err
	}
	defer log.Close()
	return a.find(ctx, log, part)
}
