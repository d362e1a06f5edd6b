package source

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/agentlog/agentlog/replay/transcript"
)

// withoutCompressedCopies keeps only one of the files that hold the same transcript, plain and compressed. If the
// transcript grew after it was compressed, the longer file is kept.
func withoutCompressedCopies(files []file) (kept []file) {
	places := map[string][]int{}
	for _, f := range files {
		name := plainName(f.path)
		isCopy := slices.ContainsFunc(places[name], func(i int) bool {
			longer, alike := longerOf(kept[i], f)
			if alike {
				longer.named = f.named || kept[i].named
				kept[i] = longer
			}
			return alike
		})
		if !isCopy {
			places[name], kept = append(places[name], len(kept)), append(kept, f)
		}
	}
	return kept
}

// longerOf returns the file that begins with the whole content of the other, if there is one and both can be read.
func longerOf(a, b file) (_ file, alike bool) {
	const step = 1 << 20
	var contents [2]*content
	for i, f := range []file{a, b} {
		c, err := f.open()
		if err != nil {
			return file{}, false
		}
		defer c.close()
		contents[i] = c
	}
	for range transcript.MaxSize/step + 1 {
		inA, errA := contents[0].readUpTo(step)
		inB, errB := contents[1].readUpTo(step)
		switch n := min(len(inA), len(inB)); {
		case cmp.Or(errA, errB) != nil || !bytes.Equal(inA[:n], inB[:n]):
			return file{}, false
		case len(inB) > n:
			return b, true
		case n < step:
			return a, true
		}
	}
	return file{}, false
}
