package compare

import "slices"

// link joins a position in one sequence to one in another.
type link struct{ a, b int }

// maxEdits bounds one search, to 32 MB and to that many passes over the sequences.
const maxEdits = 4096

// align links equal items of a and b, in order. Unless rough is set, no other alignment has more links. If a is a
// subsequence of b, all of a is linked.
func align(a, b []string) (links []link, rough bool) {
	x, atX, y, atY := common(a, b)
	if links = embed(x, y); len(links) < len(x) {
		links = nil
		for from := (link{}); from.a < len(x) && from.b < len(y); {
			found, to := search(x[from.a:], y[from.b:])
			for _, l := range found {
				links = append(links, link{from.a + l.a, from.b + l.b})
			}
			from = link{from.a + to.a, from.b + to.b}
			rough = rough || from != link{len(x), len(y)}
		}
	}
	for i, l := range links {
		links[i] = link{atX[l.a], atY[l.b]}
	}
	return links, rough
}

// common keeps the items that both sequences have, as numbers, and says where each stood. Other items cannot be linked.
func common(a, b []string) (x, atX, y, atY []int) {
	numbers, inB := make(map[string]int, len(a)), map[string]bool{}
	for i, item := range a {
		numbers[item] = i
	}
	for i, item := range b {
		if n, inA := numbers[item]; inA {
			y, atY, inB[item] = append(y, n), append(atY, i), true
		}
	}
	for i, item := range a {
		if inB[item] {
			x, atX = append(x, numbers[item]), append(atX, i)
		}
	}
	return x, atX, y, atY
}

// embed links each item of x to the next equal item of y, until y runs out.
func embed(x, y []int) (links []link) {
	for j, item := range y {
		if i := len(links); i < len(x) && x[i] == item {
			links = append(links, link{i, j})
		}
	}
	return links
}

// frontier holds the paths that have the same number of edits. It is indexed by how many of the edits are removals, and
// gives how far into x that path has come, or -1 if the path would leave the sequences.
type frontier []int32

// search is Myers's algorithm. After maxEdits it settles for the path that has come farthest, and says where that ends.
func search(x, y []int) (links []link, end link) {
	var (
		fronts []frontier
		best   int
	)
	for edits := 0; edits <= maxEdits && end != (link{len(x), len(y)}); edits++ {
		front := make(frontier, edits+1)
		end = link{-1, -1}
		for removals := range front {
			at, _ := afterLastEdit(fronts, edits, removals, len(x), len(y))
			for at.a >= 0 && at.a < len(x) && at.b < len(y) && x[at.a] == y[at.b] {
				at = link{at.a + 1, at.b + 1}
			}
			if front[removals] = int32(at.a); at.a >= 0 && at.a+at.b > end.a+end.b {
				end, best = at, removals
			}
		}
		fronts = append(fronts, front)
	}
	for edits, removals := len(fronts)-1, best; edits >= 0; edits-- {
		start, before := afterLastEdit(fronts, edits, removals, len(x), len(y))
		for i := int(fronts[edits][removals]) - 1; i >= start.a; i-- {
			links = append(links, link{i, i - start.a + start.b})
		}
		removals = before
	}
	slices.Reverse(links)
	return links, end
}

// afterLastEdit returns where a path stands right after its last edit, and how many removals it had before that edit.
func afterLastEdit(fronts []frontier, edits, removals, lenX, lenY int) (at link, before int) {
	if edits == 0 {
		return link{}, 0
	}
	last, lead := fronts[edits-1], 2*removals-edits
	at.a = -1
	if removals < edits && int(last[removals])-lead <= lenY {
		at.a, before = int(last[removals]), removals
	}
	if removals > 0 {
		if i := int(last[removals-1]); i >= 0 && i < lenX && i >= at.a {
			at.a, before = i+1, removals-1
		}
	}
	at.b = at.a - lead
	return at, before
}
