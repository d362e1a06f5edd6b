package openai

import (
	"fmt"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime/model/internal/wire"
)

// keep puts a provider's state in a block's Opaque.
func keep[T any](provider string, state T) (*eventlog.Opaque, error) {
	data, err := wire.Encode(state)
	return &eventlog.Opaque{Provider: provider, Data: string(data)}, err
}

// kept reads what keep wrote.
func kept[T any](opaque *eventlog.Opaque) (state T, err error) {
	if opaque == nil {
		return state, nil
	}
	state, err = wire.Decode[T]([]byte(opaque.Data))
	if err != nil {
		return state, fmt.Errorf("the history holds state for %s that is damaged", opaque.Provider)
	}
	return state, nil
}
