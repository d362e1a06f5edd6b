package idgen_test

import (
	"testing"

	"github.com/agentlog/agentlog/internal/idgen"
)

func TestAVariantSplitsIntoTheIDThatItWasMadeOf(t *testing.T) {
	for _, id := range []string{"run", "run~a", "a~b~c", "~"} {
		for _, n := range []int{1, 2, 12} {
			if own, suffix := idgen.SplitVariant(idgen.Variant(id, n)); own != id || (suffix == "") != (n == 1) {
				t.Errorf("variant %d of %q splits into %q and %q", n, id, own, suffix)
			}
		}
	}
}
