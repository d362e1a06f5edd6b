package main

import (
	"encoding/json"
	"fmt"
	"slices"
)

// samples has one figure of each round. It is shown as their median and range.
type samples []float64

func (s samples) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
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
