package projector

import (
	"cmp"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/idgen"
)

// Family works out which imported session is whose child. No transcript tells that alone: a side question names its
// parent, which does not name it; an ATIF trajectory may name a child that does not name it; and a subagent of a
// subagent names the session at the top. Add every session before asking anything. The zero value is ready for use.
type Family struct {
	members map[string]*relative
	// variants has, by a transcript's own id, the session that a log stores for it as ID~2 or the like.
	variants map[string]*relative
	linked   bool
}

type relative struct {
	id      string
	started eventlog.Time
	// namedParent and namedChildren are what its transcript says.
	namedParent   string
	namedChildren []string

	parent   *relative
	children []*relative
}

// maxGenerations bounds a walk up a tree. A deeper one is cut there.
const maxGenerations = 1024

// Add takes in a session, unless the runtime recorded it or a later import has superseded it.
func (f *Family) Add(sum Summary) {
	if sum.Format == "" || sum.Labels[LabelSuperseded] != "" {
		return
	}
	if twin := f.members[sum.Session]; twin != nil { // several sources have it
		twin.namedParent, twin.namedChildren = cmp.Or(twin.namedParent, sum.Parent), slices.Concat(twin.namedChildren, sum.Children)
		return
	}
	r := &relative{id: sum.Session, started: sum.Started, namedParent: sum.Parent, namedChildren: sum.Children}
	put(&f.members, r.id, r)
	if own, suffix := idgen.SplitVariant(r.id); suffix != "" && (f.variants[own] == nil || r.id < f.variants[own].id) {
		put(&f.variants, own, r)
	}
}

// find is the member that one session means by an id, or nil. A second copy of a session means the second copy of another.
func (f *Family) find(id, from string) *relative {
	_, suffix := idgen.SplitVariant(from)
	return cmp.Or(f.members[id+suffix], f.members[id], f.variants[id])
}

func (f *Family) link() {
	if f.linked {
		return
	}
	f.linked = true
	all, namers := make([]*relative, 0, len(f.members)), map[*relative][]*relative{}
	for _, r := range f.members {
		all = append(all, r)
	}
	slices.SortFunc(all, func(a, b *relative) int { return cmp.Or(cmp.Compare(a.started, b.started), cmp.Compare(a.id, b.id)) })
	for _, r := range all {
		for _, id := range r.namedChildren {
			if child := f.find(id, r.id); child != nil {
				namers[child] = append(namers[child], r)
			}
		}
	}
	for _, r := range all {
		for _, parent := range f.candidates(r, namers[r]) {
			if parent.canAdopt(r) {
				r.parent, parent.children = parent, append(parent.children, r)
				break
			}
		}
	}
}

// candidates are those that may be a session's parent, the likeliest first. namers have it among their children,
// as does any session that has copied the turn that started it.
func (f *Family) candidates(r *relative, namers []*relative) []*relative {
	named := f.find(r.namedParent, r.id)
	switch {
	case named == nil:
		return namers
	case slices.Contains(namers, named):
		return []*relative{named}
	}
	return append(slices.DeleteFunc(namers, func(namer *relative) bool { return namer.namedParent != r.namedParent }), named)
}

// canAdopt keeps cycles out of the tree.
func (r *relative) canAdopt(child *relative) bool {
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

// Descendants are the ids of an imported session's children and theirs, each before its own.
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
