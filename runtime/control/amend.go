package control

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/sorting"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
)

// amendment is the body of a request to change a policy. Its edits are applied in the order of its fields.
type amendment struct {
	reasonBody
	Policy  string                    `json:"policy"`
	Without []string                  `json:"without"`
	Set     map[string]jsontext.Value `json:"set"`
	Revoke  bool                      `json:"revoke"`
	// Expects is the policy that the caller started from. If it is given, and the session now has another, the request
	// fails.
	Expects string `json:"expects"`
}

func (h *Handler) amend(x *exchange, body amendment) error {
	edits, err := body.edits()
	switch {
	case err != nil:
		return refusal(codeInvalid, "%v", err)
	case len(edits) == 0 && !body.Revoke:
		return refusal(codeInvalid, "an amendment needs policy, without, set or revoke")
	}
	var current string
	if err := h.catalog.with(x.Context(), x.session(), func(s *fold.State) { current = s.Policy() }); err != nil {
		return err
	}
	if body.Expects != "" && body.Expects != current {
		return refusal(codeChanged, "someone has amended the policy meanwhile; read it again, and make the change to that")
	}
	options := body.of(x)
	if body.Revoke {
		options = append(options, runtime.Revoking())
	}
	return h.operator.Amend(x.Context(), x.session(), edits, options...)
}

func (a *amendment) edits() (edits []policy.Edit, err error) {
	if a.Policy != "" {
		whole, err := policy.Parse([]byte(a.Policy))
		if err != nil {
			return nil, err
		}
		edits = append(edits, policy.Replace(whole))
	}
	for _, control := range a.Without {
		edits = append(edits, policy.Without(control))
	}
	for _, key := range sorting.Keys(a.Set) { // a key comes before those below it
		edit, err := policy.Set(key, string(a.Set[key]))
		if err != nil {
			return nil, err
		}
		edits = append(edits, edit)
	}
	return edits, nil
}
