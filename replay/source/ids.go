package source

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/lineage"
	"github.com/agentlog/agentlog/projector"
)

// ErrAmbiguous means that a part of an id belongs to several sessions.
var ErrAmbiguous = errors.New("is part of more than one id")

// Resolve returns the whole id of the session that has exactly this id or else, ignoring case, this part in its id.
// Otherwise it returns [eventlog.ErrNotFound], [ErrAmbiguous], or the tombstone of a session that was pruned.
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

// scanned is a session that a scan found. Its summary is set only if the filter includes descendants.
type scanned struct {
	id, source string
	projector.Summary
}

// selection is the ids to read.
type selection struct {
	has func(id string) bool
	// names are the ids or parts of ids that were asked for, if any. An exact id takes precedence over a part.
	names []string
	// skip has the copies that are not read, although their ids are wanted.
	skip map[location]bool
}

// scan makes an extra pass over the set, only to find sessions.
func (s *Set) scan(ctx context.Context, wanted selection, use func(scanned)) (Notes, error) {
	return mapWanted(ctx, &Set{files: s.files, Skim: true}, wanted, func(r *Recording) scanned {
		if !s.Filter.Descendants {
			return scanned{id: r.ID, source: r.Source}
		}
		sum, _ := r.Summary(ctx) // whoever reads the session reports its damage
		return scanned{r.ID, r.Source, sum}
	}, func(k scanned) error {
		s.sourcesByID.add(k)
		use(k)
		return nil
	})
}

// namedSessions returns the whole ids of the sessions that the filter names, and a warning for any of their children
// that the set lacks.
func (s *Set) namedSessions(ctx context.Context) (ids map[string]bool, missing []Note, err error) {
	var imported *importedSessions
	if s.Filter.Descendants && len(s.files) > 1 { // Transcripts are read whole for their ids, so one pass serves for both.
		imported = new(importedSessions)
	}
	named, err := s.resolve(ctx, imported)
	if err == nil && imported == nil && slices.ContainsFunc(named, scanned.Observed) {
		imported = new(importedSessions)
		_, err = s.scan(ctx, everything, imported.add)
	}
	if err != nil {
		return nil, nil, err
	}
	ids = map[string]bool{}
	for _, k := range named {
		if k.Observed() {
			missing = append(missing, imported.addTree(k.id, ids)...)
		}
	}
	return ids, missing, s.addDescendants(ctx, slices.DeleteFunc(named, scanned.Observed), ids)
}

var everything = selection{has: func(string) bool { return true }}

// importedSessions is all the imported sessions of a set, since any of them may name another as its parent.
type importedSessions struct {
	family  lineage.Family
	sources map[string]string
}

func (all *importedSessions) add(k scanned) {
	if all.sources == nil {
		all.sources = map[string]string{}
	}
	if k.Observed() {
		all.family.Add(k.Summary)
		all.sources[k.id] = k.source
	}
}

// addTree adds an imported session and its descendants to ids.
func (all *importedSessions) addTree(top string, ids map[string]bool) (missing []Note) {
	for _, id := range append([]string{top}, all.family.Descendants(top)...) {
		if lacks := all.family.Missing(id); len(lacks) > 0 && !ids[id] {
			missing = append(missing, Note{all.sources[id], fmt.Errorf("%s has subagents that are not among the sources: %s", id, strings.Join(lacks, ", "))})
		}
		ids[id] = true
	}
	return missing
}

// addDescendants adds sessions to ids, together with the children that the runtime started for them, and so on down.
func (s *Set) addDescendants(ctx context.Context, generation []scanned, ids map[string]bool) (err error) {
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
		_, err = s.scan(ctx, selection{has: func(id string) bool { return parents[id] != "" && !ids[id] }}, func(k scanned) {
			if k.Parent == parents[k.id] || k.Parent == "" { // A damaged session names no parent.
				generation = append(generation, k)
			}
		})
	}
	return err
}

// resolve finds the session that each of the filter's parts of ids belongs to. It fills imported, unless that is nil.
func (s *Set) resolve(ctx context.Context, imported *importedSessions) ([]scanned, error) {
	const shown = 5
	parts := s.Filter.Sessions
	matches, known := make([][]string, len(parts)), map[string]scanned{}
	has := func(id, part string) bool { return strings.Contains(strings.ToLower(id), strings.ToLower(part)) }
	hasAny := func(id string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return has(id, part) })
	}
	wanted := selection{has: hasAny, names: parts}
	if imported != nil {
		wanted = everything
	}
	notes, err := s.scan(ctx, wanted, func(k scanned) {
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
	sessions := make([]scanned, len(parts))
	for i, found := range matches {
		if parts[i] != "" && (len(found) == 0 || found[0] != parts[i]) { // The id of a pruned or damaged session must not match another.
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
