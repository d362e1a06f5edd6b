package playback

import (
	"bytes"
	"errors"
	"reflect"
	"regexp"

	"github.com/agentlog/agentlog/eventlog"
)

var (
	mask = []byte(eventlog.Masked)
	// oneSpelling matches a secret that is written the same in JSON, in a URL and in a command.
	oneSpelling = regexp.MustCompile(`^[\w.~-]+$`)
)

// repeatsSecret reports whether the model said something that the recorder masked. An error that quotes a key does not count.
func (m match) repeatsSecret() bool {
	return m.response.Status/100 == 2 && bytes.Contains(m.response.Body, mask) && bytes.Contains(m.saying(), mask)
}

// onlySecret returns what the masks in a reply stand for in this run. All masks look alike, so that is known only if the
// model was shown exactly one secret. sent and masked are the request's body before and after masking.
func onlySecret(sent, masked []byte, secrets []string, live *request) (string, error) {
	const start = "its recorded reply has a masked secret, and "
	masks := bytes.Count(masked, mask)
	switch {
	case masks == 0:
		return "", errors.New(start + "the request has no secret that could take its place")
	case bytes.Equal(sent, masked): // The program wrote the mask itself, so the model repeats just that.
		return eventlog.Masked, nil
	case live.previous != "" || live.settings["conversation"] != nil:
		return "", errors.New(start + "it may come from the earlier messages that the provider kept")
	}
	for _, secret := range secrets {
		// The secret must account for every mask. One that is a part of another secret accounts for none.
		if oneSpelling.MatchString(secret) && bytes.Count(sent, []byte(secret)) == masks &&
			sameJSON(bytes.ReplaceAll(masked, mask, []byte(secret)), sent) {
			return secret, nil
		}
	}
	return "", errors.New(start + "its value is not certain: the request has several secrets, or one that may be spelled in several ways")
}

func sameJSON(a, b []byte) bool {
	valueA, _ := decode(string(a))
	valueB, _ := decode(string(b))
	return reflect.DeepEqual(valueA, valueB)
}
