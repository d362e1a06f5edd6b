package openai

import (
	"fmt"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/wire"
)

// EncodeState turns state that a provider wants back into a block's Opaque.
func EncodeState[T any](provider string, state T) (*eventlog.Opaque, error) {
	data, err := wire.Encode(state)
	return &eventlog.Opaque{Provider: provider, Data: string(data)}, err
}

// DecodeState reverses [EncodeState]. It returns the zero state for nil.
func DecodeState[T any](opaque *eventlog.Opaque) (state T, err error) {
	if opaque == nil {
		return state, nil
	}
	state, err = wire.Decode[T]([]byte(opaque.Data))
	if err != nil {
		return state, fmt.Errorf("the history holds state for %s that is damaged", opaque.Provider)
	}
	return state, nil
}
