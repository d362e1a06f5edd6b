package projector

// maxConcurrent is part of the rules: changing it changes what the runtime decides.
const maxConcurrent = 8

// Ready is the ids of the allowed calls that may start now.
//
// Calls keep their order: one starts when those before it are closed, unless it and they are all
// declared concurrent. None starts beside a call in doubt, which may still be running somewhere.
func (s *State) Ready() (ids []string) {
	if s.anyCall(StageInDoubt) {
		return nil
	}
	running, first := 0, true
	for i := range s.f.Batch {
		if s.f.Batch[i].Stage == StageRunning {
			running++
		}
	}
	for i := range s.f.Batch {
		call := &s.f.Batch[i]
		if call.Stage == StageClosed {
			continue
		}
		def, _ := s.Tool(call.Tool)
		if call.Stage == StageAllowed && (first || def.Concurrent) && running+len(ids) < maxConcurrent {
			ids = append(ids, call.ID)
		}
		if !def.Concurrent {
			break
		}
		first = false
	}
	return ids
}
