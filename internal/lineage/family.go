// Package lineage works out the trees that sessions and their children form.
package lineage

import (
	"cmp"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/idgen"
	"github.com/agentlog/agentlog/internal/sorting"
	"github.com/agentlog/agentlog/projector"
)

// Family works out which imported session is whose child. No transcript tells that alone: a side question names its
// parent, which does not name it; an ATIF trajectory may name a child that does not name it; and a subagent of a
// subagent names the session at the top. Add every session before asking anything. The zero value is ready for use.
type Family struct {
	members map[string]*member
	// variants maps a transcript's own id to the session that a log stores as ID~2 or the like, because ID was taken.
	variants map[string]*member
	linked   bool
}

// member is one session of a [Family].
type member struct {
	id      string
	started eventlog.Time
	// namedParent and namedChildren are what its transcript says.
	namedParent   string
	namedChildren []string

	parent   *member
	children []*member
}

// maxGenerations bounds a walk up a tree. A deeper one is cut there.
const maxGenerations = 1024

// Add takes in a session, unless the runtime recorded it or a later import has superseded it.
func (f *Family) Add(sum projector.Summary) {
	if !sum.Observed() || sum.Labels[projector.LabelSuperseded] != "" {
		return
	}
	if known := f.members[sum.Session]; known != nil { // Several sources have this session.
		known.namedParent = cmp.Or(known.namedParent, sum.Parent)
		known.namedChildren = slices.Concat(known.namedChildren, sum.Children)
		return
	}
	r := &member{id: sum.Session, started: sum.Started, namedParent: sum.Parent, namedChildren: sum.Children}
	if f.members == nil {
		f.members, f.variants = map[string]*member{}, map[string]*member{}
	}
	f.members[r.id] = r
	if own, suffix := idgen.SplitVariant(r.id); suffix != "" && (f.variants[own] == nil || r.id < f.variants[own].id) {
		f.variants[own] = r
	}
}

// find returns the member that the session from means by an id, or nil. If from is a variant such as A~2, its reference
// to B is taken to mean B~2.
func (f *Family) find(id, from string) *member {
	_, suffix := idgen.SplitVariant(from)
	return cmp.Or(f.members[id+suffix], f.members[id], f.variants[id])
}

// link gives each member its parent and children, on the first call.
func (f *Family) link() {
	if f.linked {
		return
	}
	f.linked = true
	all, claimants := make([]*member, 0, len(f.members)), map[*member][]*member{}
	for _, r := range f.members {
		all = append(all, r)
	}
	sorting.Func(all, func(a, b *member) int { return cmp.Or(cmp.Compare(a.started, b.started), cmp.Compare(a.id, b.id)) })
	for _, r := range all {
		for _, id := range r.namedChildren {
			if child := f.find(id, r.id); child != nil {
				claimants[child] = append(claimants[child], r)
			}
		}
	}
	for _, r := range all {
		for _, parent := range f.candidates(r, claimants[r]) {
			if parent.canAdopt(r) {
				r.parent, parent.children = parent, append(parent.children, r)
				break
			}
		}
	}
}

// candidates returns the members that may be a session's parent, the likeliest first. claimants are those that name it as
// a child. There may be several, since any session that has copied the turn that started it names it too.
func (f *Family) candidates(r *member, claimants []*member) []*member {
	named := f.find(r.namedParent, r.id)
	switch {
	case named == nil:
		return claimants
	case slices.Contains(claimants, named):
		return []*member{named}
	}
	return append(slices.DeleteFunc(claimants, func(claimant *member) bool { return claimant.namedParent != r.namedParent }), named)
}

// canAdopt reports whether r can be the parent of child without making a cycle.
func (r *member) canAdopt(child *member) bool {
	for range maxGenerations {
		if r == nil || r == child {
			return r == nil
		}
		r = r.parent
	}
	return false
}

// Parent is the id of an imported session's parent, or empty if that is not in the family.
func (f *Family) Parent(id string) string {
	if f.link(); f.members[id] == nil || f.members[id].parent == nil {
		return ""
	}
	return f.members[id].parent.id
}

// Children are the ids of an imported session's children that are in the family, the earliest first.
func (f *Family) Children(id string) (ids []string) {
	if f.link(); f.members[id] != nil {
		for _, child := range f.members[id].children {
			ids = append(ids, child.id)
		}
	}
	return ids
}

// Descendants are the ids of an imported session's children and theirs, each parent before its children.
func (f *Family) Descendants(id string) (ids []string) {
	for _, child := range f.Children(id) {
		ids = append(append(ids, child), f.Descendants(child)...)
	}
	return ids
}

// Missing are the children that an imported session names, and that are not in the family.
func (f *Family) Missing(id string) (ids []string) {
	if f.members[id] != nil {
		for _, child := range f.members[id].namedChildren {
			if f.find(child, id) == nil && !slices.Contains(ids, child) {
				ids = append(ids, child)
			}
		}
	}
	return ids
}
