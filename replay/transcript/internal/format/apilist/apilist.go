// Package apilist reads the pages of messages or items that OpenAI's list endpoints return.
package apilist

import (
	"cmp"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/internal/chatmsg"
	"github.com/agentlog/agentlog/internal/jsonfile"
	"github.com/agentlog/agentlog/internal/loose"
	"github.com/agentlog/agentlog/replay/transcript/internal/convo"
	"github.com/agentlog/agentlog/replay/transcript/internal/format"
	"github.com/agentlog/agentlog/replay/transcript/internal/format/chat"
	"github.com/agentlog/agentlog/replay/transcript/internal/respitem"
)

// Shapes lists the layouts that this package recognises.
var Shapes = []format.Shape{
	{
		Name: "an API's list of items", Matches: isPage,
		Evidence: format.ByEnvelope, ReadLines: read,
	},
}

// isPage reports whether a value is a page of messages or items.
func isPage(v jsonfile.Value, k jsonfile.Keys) bool {
	if !k["data"] {
		return false
	}
	first := v.Member("data").First()
	return chatmsg.IsMessage(jsonfile.KeysOf(first)) || chatmsg.IsItem(first)
}

// read reads each list as one conversation. A page that says that more follows is continued by the next.
func read(d *jsonfile.Document, pages []jsonfile.Value) (all []*convo.Conversation, err error) {
	var items []jsonfile.Value
	for i, page := range pages {
		data := page.Member("data")
		if data.Raw.Kind() != '[' {
			return nil, d.Errorf(page.Offset, "this value is no list of items, though the first is")
		}
		items = append(items, data.Elements()...)
		if more := page.Member("has_more").Raw.Kind() == 't'; more && i+1 < len(pages) || len(items) == 0 {
			continue
		} else if more {
			d.Warn(page.Offset, "the list has more pages, which the file lacks")
		}
		if isNewestFirst(items, jsonfile.KeysOf(page)["object"]) {
			slices.Reverse(items)
		}
		read := chat.ReadMessages
		if jsonfile.KeysOf(items[0])["type"] {
			read = respitem.ReadAll
		}
		found, err := read(d, items)
		if err != nil {
			return nil, err
		}
		all, items = append(all, found...), nil
	}
	return all, nil
}

// isNewestFirst guesses the order of a list from its items, since a list does not record the order that was asked for.
// If the items do not show it, the API's default applies: newest first for Responses items and threads, and oldest
// first for chat messages.
func isNewestFirst(items []jsonfile.Value, fromAPI bool) bool {
	first, last := items[0], items[len(items)-1]
	order := cmp.Or(
		cmp.Compare(first.Member("created_at").Scalar().Time(), last.Member("created_at").Scalar().Time()),
		orderOfCalls(items),
		cmp.Compare(openingRank(first), openingRank(last)),
	)
	if order != 0 {
		return order > 0
	}
	return fromAPI && (jsonfile.KeysOf(first)["type"] || jsonfile.KeysOf(first)["thread_id"])
}

// orderOfCalls is negative if a call comes before its result, positive if it comes after, and zero if there is no such pair.
func orderOfCalls(items []jsonfile.Value) int {
	calls, results := map[loose.Scalar]bool{}, map[loose.Scalar]bool{}
	for _, item := range items {
		made, answered := []loose.Scalar{item.Member("call_id").Scalar()}, item.Member("tool_call_id").Scalar()
		if strings.HasSuffix(loose.TextOf(item.Member("type").Raw), "_output") {
			made, answered = nil, made[0]
		}
		if list := item.Member("tool_calls"); list.Raw.Kind() == '[' {
			for _, call := range list.Elements() {
				made = append(made, call.Member("id").Scalar())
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
func openingRank(item jsonfile.Value) int {
	switch loose.TextOf(item.Member("role").Raw) {
	case "system", "developer":
		return 0
	case "user":
		return 1
	}
	return 2
}
