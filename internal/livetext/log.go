package livetext

import "github.com/agentlog/agentlog/internal/storage"

// Source is a storage engine that has a board.
type Source interface{ LiveText() *Board }

// Carrier gives a board to a public log that embeds it, and adds nothing to that log's API.
type Carrier struct{ board *Board }

// Carry returns the carrier of a board.
func Carry(b *Board) Carrier { return Carrier{b} }

func (c Carrier) liveText() *Board { return c.board }

// Of returns the board of a log, or nil if it has none, as a log of the user's own making does not.
func Of(log any) *Board {
	if carrier, ok := log.(interface{ liveText() *Board }); ok {
		return carrier.liveText()
	}
	if source, ok := storage.EngineOf(log).(Source); ok {
		return source.LiveText()
	}
	return nil
}
