package transcript

import (
	"cmp"
	"slices"
	"strings"
)

// isAPIList is for a page of messages or items, as OpenAI's APIs list them.
func isAPIList(v value, k keys) bool {
	if !k["data"] {
		return false
	}
	first := v.member("data").first()
	return keysOf(first).isMessage() || isItem(first)
}

// apiLists reads each list as one conversation. A page that says that more follows is continued by the next.
func (d *document) apiLists(pages []value) (all []*conversation, err error) {
	var items []value
	for i, page := range pages {
		data := page.member("data")
		if data.raw.Kind() != '[' {
			return nil, d.errorf(page.offset, "this value is no list of items, though the first is")
		}
		items = append(items, data.elements()...)
		if more := page.member("has_more").raw.Kind() == 't'; more && i+1 < len(pages) || len(items) == 0 {
			continue
		} else if more {
			d.warn(page.offset, "the list has more pages, which the file lacks")
		}
		if isNewestFirst(items, keysOf(page)["object"]) {
			slices.Reverse(items)
		}
		read := d.bareMessages
		if keysOf(items[0])["type"] {
			read = d.bareItems
		}
		found, err := read(items)
		if err != nil {
			return nil, err
		}
		all, items = append(all, found...), nil
	}
	return all, nil
}

// isNewestFirst goes by the items, since a list does not say in which order it was asked for. If they do not show
// it, the API's default holds: newest first for Responses items and threads, and oldest first for chat messages.
func isNewestFirst(items []value, fromAPI bool) bool {
	first, last := items[0], items[len(items)-1]
	order := cmp.Or(
		cmp.Compare(first.member("created_at").scalar().time(), last.member("created_at").scalar().time()),
		orderOfCalls(items),
		cmp.Compare(openingRank(first), openingRank(last)),
	)
	if order != 0 {
		return order > 0
	}
	return fromAPI && (keysOf(first)["type"] || keysOf(first)["thread_id"])
}

// orderOfCalls is negative if a call comes before its result, positive if it comes after, and zero if there is no such pair.
func orderOfCalls(items []value) int {
	calls, results := map[scalar]bool{}, map[scalar]bool{}
	for _, item := range items {
		made, answered := []scalar{item.member("call_id").scalar()}, item.member("tool_call_id").scalar()
		if strings.HasSuffix(textOf(item.member("type").raw), "_output") {
			made, answered = nil, made[0]
		}
		if list := item.member("tool_calls"); list.raw.Kind() == '[' {
			for _, call := range list.elements() {
				made = append(made, call.member("id").scalar())
			}
		}
		for _, id := range made {
			if calls[id] = id != ""; results[id] {
				return 1
			}
		}
		if results[answered] = answered != ""; calls[answered] {
			return -1
		}
	}
	return 0
}

// openingRank is lower for an item that is more likely to begin a conversation.
func openingRank(item value) int {
	switch textOf(item.member("role").raw) {
	case "system", "developer":
		return 0
	case "user":
		return 1
	}
	return 2
}
