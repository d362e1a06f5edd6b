package fold

// RanIndex returns the place where the rules keep their index of [State.Ran], which begins as a zero T. The index lasts
// until those calls are forgotten, and is in no snapshot, so it must hold only what can be worked out from them again.
func RanIndex[T any](s *State) *T {
	index, ok := s.ranIndex.(*T)
	if !ok {
		index = new(T)
		s.ranIndex = index
	}
	return index
}
