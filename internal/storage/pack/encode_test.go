package pack_test

import (
	"bytes"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/agentlog/agentlog/internal/storage/pack"
)

// The values are on both sides of each size at which msgpack changes to another code.
func TestValuesAreWrittenAsTheLibraryWritesThem(t *testing.T) {
	values := []any{true, false, []int(nil), int64(math.MinInt64), int64(math.MaxInt64), uint64(math.MaxUint64)}
	for _, bits := range []int{0, 4, 5, 7, 8, 15, 16, 31, 32} {
		for n := int64(1)<<bits - 1; n <= 1<<bits+1; n++ {
			if values = append(values, n, -n, uint64(n)); bits > 16 {
				continue
			}
			entries := map[string]bool{}
			for i := range n {
				entries[fmt.Sprint(i)] = true
			}
			values = append(values, strings.Repeat("x", int(n)), make([]byte, n), make([]bool, n), entries)
		}
	}
	for _, value := range values {
		var want bytes.Buffer
		library := msgpack.NewEncoder(&want).SetSortMapKeys(true)
		library.UseCompactInts(true)
		if err := library.Encode(map[string]any{"value": value}); err != nil {
			t.Fatal(err)
		}
		m := pack.BeginMap()
		m.Value("value", value)
		got, err := m.End()
		if err != nil || !bytes.Equal(got, want.Bytes()) {
			t.Fatalf("a %T is written as %.20x (error %v), and by the library as %.20x", value, got, err, want.Bytes())
		}
		text, err := pack.ToJSON(got)
		if err != nil {
			t.Fatal(err)
		}
		if again, err := pack.FromJSON(text); err != nil || !bytes.Equal(again, got) {
			t.Fatalf("a %T comes back from JSON as %.20x (error %v), not %.20x", value, again, err, got)
		}
	}
}
