package control

// Routes is for the test that holds the description to them.
func (h *Handler) Routes() (patterns []string) {
	for _, r := range h.routes() {
		patterns = append(patterns, r.method+" "+r.path)
	}
	return patterns
}
