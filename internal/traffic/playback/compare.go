package playback

import (
	"maps"
	"slices"

	"github.com/agentlog/agentlog/internal/sorting"
)

// comparison compares a live request with a recorded one.
type comparison struct {
	rules          *rules
	recorded, live *request
	// known are the changes that tools or replies have brought about in earlier requests.
	known map[change]bool
	// earlier are the renames of the conversation's earlier requests.
	earlier renames
	// thorough has the comparison go on after a difference, to find how far apart the requests are.
	thorough bool

	// values pairs ids, ports and temporary names, and calls pairs the ids of calls and replies.
	values, calls pairing
	// named are the changes in what the user has asked to ignore, and given are the ids that tools have changed.
	named, given []change
	// echoes are the model's own texts that differ. They are checked last, once all renames are known.
	echoes []difference

	// folder is the first place where the working folder differs in more than a temporary name. That is allowed only if
	// statesFolder is set, which means that the program itself names the folder, and not only the user or a tool.
	folder       *difference
	statesFolder bool
	// differed has the kind of each value that differs.
	differed []kind

	// otherCalls is set if the ids of calls differ, measured if timings or a client's state do, and changed if anything else does.
	otherCalls, measured, changed bool
	// doubtful are the recording's values that were allowed to change although they might mean something.
	doubtful []string

	// first is the first difference that is not allowed, and distance grows with each.
	first    *difference
	distance float64
}

// difference is a place where two requests disagree. A leaf is nil if its request has nothing there.
type difference struct {
	// part is where the difference is, and index is the part's place in its field.
	part     *part
	index    int
	was, now *leaf
	// variable is the index of the variable that may not change, or -1.
	variable int
}

// placed is a unit with the place of its part.
type placed struct {
	*unit
	part  *part
	index int
}

func unitsOf(parts []*part) (units []placed) {
	for i, p := range parts {
		for j := range p.split() {
			units = append(units, placed{&p.units[j], p, i})
		}
	}
	return units
}

// run reports whether the requests match.
func (c *comparison) run() bool {
	names := slices.AppendSeq(slices.Collect(maps.Keys(c.recorded.settings)), maps.Keys(c.live.settings))
	sorting.Strings(names)
	for _, name := range slices.Compact(names) {
		c.field(c.recorded.settings[name], c.live.settings[name])
	}
	c.field(c.recorded.messages, c.live.messages)
	if c.folder != nil && !c.statesFolder {
		c.differ(*c.folder)
	}
	if len(c.echoes) > 0 && !c.isOver() {
		renames := c.renames()
		for _, echo := range c.echoes {
			if renames.apply(echo.was.key, echo.was.text) != echo.now.text {
				c.differ(echo)
			}
		}
	}
	return c.first == nil
}

func (c *comparison) isOver() bool { return c.first != nil && !c.thorough }

func (c *comparison) differ(d difference) {
	c.distance++
	if d.was != nil && d.now != nil && d.was.text != d.now.text {
		start, end := commonEnds(d.was.text, d.now.text)
		c.distance -= float64(start+end) / float64(max(len(d.was.text), len(d.now.text))) / 2
	}
	if c.first == nil || isConversation(d.part.field) && isConversation(c.first.part.field) && d.index < c.first.index {
		c.first = &d
	}
}

func (c *comparison) field(recorded, live []*part) {
	if c.isOver() {
		return
	}
	was, now := unitsOf(recorded), unitsOf(live)
	for i := 0; i < max(len(was), len(now)) && !c.isOver(); i++ {
		switch {
		case i >= len(was):
			c.differ(difference{part: now[i].part, index: now[i].index, now: mainLeaf(now[i:])})
		case i >= len(now):
			c.differ(difference{part: was[i].part, index: was[i].index, was: mainLeaf(was[i:])})
		default:
			c.bringForward(was[i].call, now[i:])
			c.unit(was[i], now[i])
		}
	}
}

// bringForward moves the result of a recorded call to the front of the live results that stand together.
func (c *comparison) bringForward(call string, units []placed) {
	for i := 0; call != "" && i < len(units) && units[i].call != ""; i++ {
		if units[i].call == c.calls.now[call] || units[i].call == call && c.calls.now[call] == "" {
			result := units[i]
			copy(units[1:i+1], units[:i])
			units[0] = result
			return
		}
	}
}

// mainLeaf returns the longest text of the first unit's part, to stand for a part that the other request lacks.
func mainLeaf(units []placed) *leaf {
	longest := &leaf{}
	for i := 0; i < len(units) && units[i].index == units[0].index; i++ {
		for _, l := range units[i].leaves {
			if !l.isID && (longest.key != "" && l.key == "" || len(l.text) > len(longest.text) && (l.key == "" || longest.key != "" || longest.text == "")) {
				longest = l
			}
		}
	}
	return longest
}

func (c *comparison) unit(was, now placed) {
	c.ignore(was.ignored, now.ignored)
	for i := range max(len(was.leaves), len(now.leaves)) {
		d := difference{part: now.part, index: now.index, variable: -1}
		if i < len(was.leaves) {
			d.was = was.leaves[i]
		}
		if i < len(now.leaves) {
			d.now = now.leaves[i]
		}
		if d.was == nil || d.now == nil || d.was.path != d.now.path {
			c.differ(withoutCounterpart(d, was.leaves[i:]))
			return
		}
		if !c.leaf(&d) {
			c.differ(d)
			return
		}
	}
}

// withoutCounterpart keeps the one leaf of a difference that the other request lacks. rest are the recorded leaves from
// there on.
func withoutCounterpart(d difference, rest []*leaf) difference {
	switch {
	case d.was == nil || d.now == nil || d.was.key == d.now.key:
	case slices.ContainsFunc(rest, func(l *leaf) bool { return l.path == d.now.path }):
		d.now = nil
	default:
		d.was = nil
	}
	return d
}

func (c *comparison) leaf(d *difference) bool {
	if d.was.isID {
		// An id can change only where the call is made. A result must then name that same call.
		c.otherCalls = c.otherCalls || d.was.text != d.now.text
		mayChange := d.was.author == byModel || c.calls.now[d.was.text] != ""
		return (mayChange || d.was.text == d.now.text) && c.calls.bind(d.was.text, d.now.text)
	}
	if d.was.author == byModel && d.was.text == d.now.text {
		return true
	}
	was, now := d.was.scan(), d.now.scan()
	if was.shape != now.shape {
		if d.was.author == byModel {
			c.echoes = append(c.echoes, *d)
		}
		return d.was.author == byModel || d.was.text == d.now.text // Equal texts have two shapes if one names its folder.
	}
	c.ignore(valuesOf(was.named), valuesOf(now.named))
	for i := range was.variables {
		if !c.allows(was.variables[i], now.variables[i]) {
			d.variable = i
			return false
		}
		if a, b := was.variables[i], now.variables[i]; c.folder == nil && a.kind == kindFolder && a.value != b.value && !c.allowsPath(a.value, b.value) {
			c.folder = &difference{d.part, d.index, d.was, d.now, i}
		}
	}
	return true
}

func valuesOf(variables []variable) (values []string) {
	for _, v := range variables {
		values = append(values, v.value)
	}
	return values
}

// ignore notes how the values have changed that the user has named.
func (c *comparison) ignore(was, now []string) {
	if !slices.Equal(was, now) {
		c.changed, c.differed = true, append(c.differed, kindNamed)
	}
	for i := 0; len(was) == len(now) && i < len(was); i++ {
		c.named = append(c.named, change{was[i], now[i]})
	}
}

// renames returns what to replace in the recorded reply.
func (c *comparison) renames() renames {
	const minNamedSize = 6 // A shorter value may well stand in a reply by chance.
	all, named := renames{}, renames{}
	maps.Copy(all, c.earlier)
	for _, change := range c.named {
		if now, seen := named[change.was]; seen && now != change.now {
			change.now = change.was // It has no one value in this run.
		}
		if len(change.was) >= minNamedSize {
			named[change.was] = change.now
		}
	}
	maps.Copy(all, named)
	maps.Copy(all, c.values.now)
	maps.DeleteFunc(all, func(was, now string) bool { return was == now })
	return all
}
