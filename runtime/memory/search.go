package memory

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/sorting"
)

// maxQueryBytes bounds the work of a recall for a very long message.
const maxQueryBytes = 8 << 10

// indexed is a memo with its terms, sorted.
type indexed struct {
	eventlog.Memo
	terms []string
	seq   uint64 // of its event
}

func index(memo eventlog.Memo, seq uint64) indexed { return indexed{memo, termsOf(memo.Text), seq} }

func (m *indexed) copied() eventlog.Memo {
	memo := m.Memo
	memo.Labels = maps.Clone(memo.Labels)
	return memo
}

// commonWords would make nearly any English memo match any English query.
var commonWords = strings.Fields("a an and are as at be by can do for from has have how i in is it me my of on or please that the this to was we what with you")

// termsOf is a text's words without their plural s, and where words are not spaced, its pairs of characters.
func termsOf(text string) (terms []string) {
	unspaced := func(r rune) bool { return unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai) }
	for word := range strings.FieldsFuncSeq(strings.ToLower(text), func(r rune) bool { return !unicode.In(r, unicode.L, unicode.N, unicode.M) }) {
		for spaced := range strings.FieldsFuncSeq(word, unspaced) {
			if slices.Contains(commonWords, spaced) {
				continue
			}
			if len(spaced) > 3 {
				spaced = strings.TrimSuffix(spaced, "s")
			}
			terms = append(terms, spaced)
		}
		for run := range strings.FieldsFuncSeq(word, func(r rune) bool { return !unspaced(r) }) {
			for i, runes := 0, []rune(run); i < max(len(runes)-1, 1); i++ {
				terms = append(terms, string(runes[i:min(i+2, len(runes))]))
			}
		}
	}
	sorting.Strings(terms)
	return slices.Compact(terms)
}

// search ranks by the terms that are shared, the rare ones weighing most, and then puts the newer first.
func search(memos []*indexed, query string, limit int) (found []eventlog.Memo) {
	wanted := termsOf(query[:min(len(query), maxQueryBytes)])
	shared, holders := make([][]string, len(memos)), map[string]int{}
	for i, memo := range memos {
		for _, term := range memo.terms {
			if _, ok := slices.BinarySearch(wanted, term); ok {
				shared[i], holders[term] = append(shared[i], term), holders[term]+1
			}
		}
	}
	var ranked []int
	scores := make([]float64, len(memos))
	for i, terms := range shared {
		for _, term := range terms {
			scores[i] += math.Log(1 + float64(len(memos))/float64(holders[term]))
		}
		if len(terms) > 0 {
			ranked = append(ranked, i)
		}
	}
	sorting.Func(ranked, func(a, b int) int { return cmp.Or(cmp.Compare(scores[b], scores[a]), b-a) })
	for _, i := range ranked[:min(len(ranked), max(limit, 0))] {
		found = append(found, memos[i].copied())
	}
	return found
}
