package main

import (
	"encoding/json"
	"fmt"
	"slices"
)

// figures are what one engine achieved on one shape of the workload.
type figures struct {
	TurnsPerSecond    samples `json:"turns_per_second"`
	DiskOverPayload   samples `json:"disk_over_payload"`
	ReplayedPerSecond samples `json:"replayed_turns_per_second,omitempty"`
}

// samples has one figure of each round. It is shown as their median and range.
type samples []float64

func (s samples) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

// over divides each figure by the other's of the same round.
func (s samples) over(other samples) (ratios samples) {
	for round, figure := range s {
		ratios = append(ratios, figure/other[round])
	}
	return ratios
}

func (s samples) show(decimals int) string {
	return fmt.Sprintf("%.*f (%.*f-%.*f)", decimals, s.median(), decimals, slices.Min(s), decimals, slices.Max(s))
}

func (s samples) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		Median float64 `json:"median"`
		Min    float64 `json:"min"`
		Max    float64 `json:"max"`
	}{s.median(), slices.Min(s), slices.Max(s)})
}
