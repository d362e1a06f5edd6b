package source

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
)

// ErrAmbiguous means that a part of an id belongs to several sessions.
var ErrAmbiguous = errors.New("is part of more than one id")

// Resolve returns the whole id of the session that has this id, or else this part in its id, in any case.
// Otherwise it returns [eventlog.ErrNotFound], [ErrAmbiguous], or the [eventlog.Tombstone] of one that was pruned.
func Resolve(ctx context.Context, log eventlog.Log, part string) (string, error) {
	if head, err := log.Head(ctx, part); err == nil && head.Seq > 0 {
		return part, nil
	}
	set := FromLog(log, "")
	set.Filter.Sessions = []string{part}
	found, err := set.resolve(ctx)
	if note, is := errors.AsType[Note](err); is { // there is no file to name
		return "", note.Err
	} else if err != nil {
		return "", err
	}
	return found[0].id, nil
}

// kin is a session's place in a tree. It is known only to a filter that takes in descendants.
type kin struct {
	id, parent string
	children   []string
}

// choice is the ids to look at.
type choice struct {
	has func(id string) bool
	// names are what was asked for, if anything: ids, or parts that lose to a session with just that id.
	names []string
}

// scan makes a pass of its own over the set.
func (s *Set) scan(ctx context.Context, wanted choice, use func(kin)) (Notes, error) {
	return mapWanted(ctx, &Set{files: s.files}, wanted, func(r *Recording) kin {
		if !s.Filter.Descendants || r.parsed.Events != nil { // a transcript has none that the runtime started
			return kin{id: r.ID}
		}
		sum, _ := r.Summary(ctx) // whoever reads the session reports its damage
		return kin{r.ID, sum.Parent, sum.Children}
	}, func(k kin) error {
		use(k)
		return nil
	})
}

// chosen is the whole ids of the sessions that the filter names.
func (s *Set) chosen(ctx context.Context) (map[string]bool, error) {
	generation, err := s.resolve(ctx)
	ids := map[string]bool{}
	for err == nil {
		parents := map[string]string{}
		for _, k := range generation {
			ids[k.id] = true
			for _, child := range k.children {
				parents[child] = k.id
			}
		}
		if generation = nil; len(parents) == 0 {
			break
		}
		_, err = s.scan(ctx, choice{has: func(id string) bool { return parents[id] != "" && !ids[id] }}, func(k kin) {
			if k.parent == parents[k.id] || k.parent == "" { // a damaged one names none
				generation = append(generation, k)
			}
		})
	}
	return ids, err
}

// resolve finds the session that each of the filter's parts of ids belongs to.
func (s *Set) resolve(ctx context.Context) ([]kin, error) {
	const shown = 5
	parts := s.Filter.Sessions
	matches, known := make([][]string, len(parts)), map[string]kin{}
	has := func(id, part string) bool { return strings.Contains(strings.ToLower(id), strings.ToLower(part)) }
	hasAny := func(id string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return has(id, part) })
	}
	notes, err := s.scan(ctx, choice{hasAny, parts}, func(k kin) {
		for i, part := range parts {
			if k.id == part {
				matches[i], known[k.id] = slices.Insert(matches[i], 0, k.id), k
			} else if has(k.id, part) && len(matches[i]) < shown && !slices.Contains(matches[i], k.id) {
				matches[i], known[k.id] = append(matches[i], k.id), k
			}
		}
	})
	if err != nil {
		return nil, err
	}
	sessions := make([]kin, len(parts))
	for i, found := range matches {
		if parts[i] != "" && (len(found) == 0 || found[0] != parts[i]) { // a pruned or damaged session's id must not come to mean another
			if err := s.pruned(ctx, parts[i], len(found) > 0); err != nil {
				return nil, err
			}
		}
		switch {
		case len(found) == 0 && len(notes.Broken) > 0:
			return nil, notes.Broken[0]
		case len(found) == 0 || parts[i] == "":
			return nil, fmt.Errorf("%q: %w", parts[i], eventlog.ErrNotFound)
		case len(found) > 1 && found[0] != parts[i]:
			return nil, fmt.Errorf("%q %w, such as %s", parts[i], ErrAmbiguous, strings.Join(found, ", "))
		}
		sessions[i] = known[found[0]]
	}
	return sessions, nil
}
