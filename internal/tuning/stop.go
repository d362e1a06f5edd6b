package tuning

import (
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Stops returns the texts of the setting Stop, which is a JSON array. It returns none if that cannot be read.
func Stops(list string) (texts []string) {
	if list == "" || json.Unmarshal([]byte(list), &texts) != nil {
		return nil
	}
	return texts
}

// AddStop returns the setting Stop with one more text, unless it has that already.
func AddStop(list, text string) string {
	texts := Stops(list)
	if !slices.Contains(texts, text) {
		texts = append(texts, text)
	}
	added, _ := json.Marshal(texts, jsontext.AllowInvalidUTF8(true)) // Strings can always be encoded so.
	return string(added)
}

func checkStop(list string) error {
	switch texts := Stops(list); {
	case list != "" && texts == nil:
		return fmt.Errorf("stop must be a JSON array of texts, not %.80q", list)
	case slices.Contains(texts, ""):
		return errors.New("stop cannot have an empty text")
	}
	return nil
}
