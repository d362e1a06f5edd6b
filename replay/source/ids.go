package source

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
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
	found, err := set.resolve(ctx, nil)
	if note, is := errors.AsType[Note](err); is { // there is no file to name
		return "", note.Err
	} else if err != nil {
		return "", err
	}
	return found[0].id, nil
}

// kin is a session's place in a tree. It is known only to a filter that takes in descendants.
type kin struct {
	id, source string
	projector.Summary
}

// choice is the ids to look at.
type choice struct {
	has func(id string) bool
	// names are what was asked for, if anything: ids, or parts that lose to a session with just that id.
	names []string
	// spare are copies to pass over, although their ids are wanted.
	spare map[place]bool
}

// scan makes a pass of its own over the set.
func (s *Set) scan(ctx context.Context, wanted choice, use func(kin)) (Notes, error) {
	return mapWanted(ctx, &Set{files: s.files, skim: true}, wanted, func(r *Recording) kin {
		if !s.Filter.Descendants {
			return kin{id: r.ID, source: r.Source}
		}
		sum, _ := r.Summary(ctx) // whoever reads the session reports its damage
		return kin{r.ID, r.Source, sum}
	}, func(k kin) error {
		s.holders.add(k)
		use(k)
		return nil
	})
}

// chosen is the whole ids of the sessions that the filter names, and warnings of any children that are not in the set.
func (s *Set) chosen(ctx context.Context) (ids map[string]bool, missing []Note, err error) {
	var imported *importedKin
	if s.Filter.Descendants && len(s.files) > 1 { // Transcripts are read whole for their ids, so one pass serves for both.
		imported = new(importedKin)
	}
	named, err := s.resolve(ctx, imported)
	if err == nil && imported == nil && slices.ContainsFunc(named, kin.isImported) {
		imported = new(importedKin)
		_, err = s.scan(ctx, everything, imported.add)
	}
	if err != nil {
		return nil, nil, err
	}
	ids = map[string]bool{}
	for _, k := range named {
		if k.isImported() {
			missing = append(missing, imported.take(k.id, ids)...)
		}
	}
	return ids, missing, s.takeStarted(ctx, slices.DeleteFunc(named, kin.isImported), ids)
}

var everything = choice{has: func(string) bool { return true }}

func (k kin) isImported() bool { return k.Format != "" }

// importedKin is all the imported sessions of a set, since any of them may name another as its parent.
type importedKin struct {
	family  projector.Family
	sources map[string]string
}

func (all *importedKin) add(k kin) {
	if all.sources == nil {
		all.sources = map[string]string{}
	}
	if k.isImported() {
		all.family.Add(k.Summary)
		all.sources[k.id] = k.source
	}
}

// take adds an imported session and its descendants to ids.
func (all *importedKin) take(top string, ids map[string]bool) (missing []Note) {
	for _, id := range append([]string{top}, all.family.Descendants(top)...) {
		if lacks := all.family.Missing(id); len(lacks) > 0 && !ids[id] {
			missing = append(missing, Note{all.sources[id], fmt.Errorf("%s has subagents that are not among the sources: %s", id, strings.Join(lacks, ", "))})
		}
		ids[id] = true
	}
	return missing
}

// takeStarted adds sessions to ids, with the children that the runtime started for them, and theirs.
func (s *Set) takeStarted(ctx context.Context, generation []kin, ids map[string]bool) (err error) {
	for err == nil {
		parents := map[string]string{}
		for _, k := range generation {
			ids[k.id] = true
			for _, child := range k.Children {
				parents[child] = k.id
			}
		}
		if generation = nil; len(parents) == 0 {
			break
		}
		_, err = s.scan(ctx, choice{has: func(id string) bool { return parents[id] != "" && !ids[id] }}, func(k kin) {
			if k.Parent == parents[k.id] || k.Parent == "" { // a damaged one names none
				generation = append(generation, k)
			}
		})
	}
	return err
}

// resolve finds the session that each of the filter's parts of ids belongs to. It fills imported, unless that is nil.
func (s *Set) resolve(ctx context.Context, imported *importedKin) ([]kin, error) {
	const shown = 5
	parts := s.Filter.Sessions
	matches, known := make([][]string, len(parts)), map[string]kin{}
	has := func(id, part string) bool { return strings.Contains(strings.ToLower(id), strings.ToLower(part)) }
	hasAny := func(id string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return has(id, part) })
	}
	wanted := choice{has: hasAny, names: parts}
	if imported != nil {
		wanted = everything
	}
	notes, err := s.scan(ctx, wanted, func(k kin) {
		if imported != nil {
			imported.add(k)
		}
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
