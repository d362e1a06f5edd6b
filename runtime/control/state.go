package control

import (
	"cmp"
	"net/http"

	"github.com/agentlog/agentlog/internal/document"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
)

// stateDocument is where one session stands.
type stateDocument struct {
	document.Session
	document.Conclusion
	// Seq is the last event that the document reflects. A client streams from there.
	Seq           uint64             `json:"seq"`
	Phase         fold.Phase         `json:"phase"`
	ContextTokens int                `json:"context_tokens"`
	Descendants   []document.Session `json:"descendants"`
	Total         document.Total     `json:"total"`
}

func (h *Handler) show(x *exchange) error {
	if err := checkQuery(x.URL); err != nil {
		return err
	}
	return h.replyWithState(x, http.StatusOK, x.session())
}

func (h *Handler) replyWithState(x *exchange, status int, session string) error {
	var (
		doc stateDocument
		top projector.Summary
	)
	err := h.catalog.with(x.Context(), session, func(s *fold.State) {
		top = (*projector.State)(s).Summary()
		doc = stateDocument{Session: document.SessionOf(top), Conclusion: document.ConclusionOf((*projector.State)(s)), Seq: s.Head().Seq, Phase: s.Phase(), ContextTokens: s.ContextEstimate()}
		doc.Goal = s.Goal()
	})
	if err != nil {
		return err
	}
	tree, err := h.tree(x.Context(), top)
	if err != nil {
		return err
	}
	doc.Parent, doc.Children, doc.Spend = document.OrNull(tree.Top.Parent), tree.Top.Children, document.SpendOf(tree.Top.Spend)
	for _, sum := range tree.Below {
		doc.Descendants = append(doc.Descendants, document.SessionOf(sum))
	}
	doc.Total = document.StatsOf(projector.TotalsOf(tree.Top, tree.Below)).Total
	return reply(x, status, doc)
}

func (h *Handler) checkpoint(x *exchange) error {
	var doc document.Checkpoint
	err := h.catalog.with(x.Context(), x.session(), func(s *fold.State) { doc = document.CheckpointOf((*projector.State)(s)) })
	if err = cmp.Or(checkQuery(x.URL), err); err != nil {
		return err
	}
	return reply(x, http.StatusOK, doc)
}
