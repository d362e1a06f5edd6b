package transcript

import "testing"

func TestEveryShapeHasANameATestAndOneReader(t *testing.T) {
	for i, shape := range formats {
		readers := 0
		for _, isSet := range []bool{shape.ReadLines != nil, shape.ReadStream != nil, shape.ReadValue != nil} {
			if isSet {
				readers++
			}
		}
		if shape.Name == "" || shape.Matches == nil || readers != 1 {
			t.Errorf("shape %d, %q, has %d readers, or lacks its name or its test", i, shape.Name, readers)
		}
	}
}
