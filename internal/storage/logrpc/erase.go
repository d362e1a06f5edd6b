package logrpc

import (
	"context"

	"github.com/agentlog/agentlog/internal/storage"
)

// Erase implements [Service]. The request is safe to repeat, since one that has been carried out then conflicts.
func (cl *Client) Erase(ctx context.Context, replacements []storage.Replacement) error {
	var value []byte
	for _, r := range replacements {
		value = appendRecords(appendStream(value, r.Was), r.Records)
	}
	return cl.call(ctx, request{op: opErase, value: value}, nil)
}

func (s server) erase(ctx context.Context, value []byte) error {
	var replacements []storage.Replacement
	c := newCursor(value)
	for len(c.Data) > 0 && c.Err == nil {
		replacements = append(replacements, storage.Replacement{Was: c.stream(), Records: c.records()})
	}
	if c.Err != nil {
		return c.Err
	}
	return s.Erase(ctx, replacements)
}
