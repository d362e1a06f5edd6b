package journal_test

import (
	"bytes"
	"testing"

	"github.com/agentlog/agentlog/internal/traffic/journal"
)

func TestCredentialsAreMaskedByShapeAndWhereTheModelRepeatsThem(t *testing.T) {
	const password, inURL, token = "correct-horse-battery", "Vb73kkWq1z", "ghp_" + "b7Kq2Wm9Xv4Tn8Rc1Zp5Ly3Hd6Jf0Gs"
	for _, api := range apis {
		r := newRig(t, journal.Config{})
		c := &chat{api: api, steps: []step{user("Use " + token)}}
		r.ask(c, step{text: "I have AKIA" + "T5MWQ2ZR7KXB4NLC.", call: "c1", result: "DB_PASSWORD=" + password + "\npostgres://u:" + inURL + "@db/x"})
		r.ask(c, step{text: "They are " + password + " and " + inURL, call: "c2", result: "done"})
		live := c.request().Body
		r.ask(c, says("Done."))

		all := r.sessions()
		equal(t, "the sessions", len(all), 1)
		stored := all[0].exchanges[2].Request.Body
		equal(t, "the live request", decoded(journal.Mask(live, nil)), decoded(stored))
		equal(t, "the request, masked again", decoded(journal.Mask(stored, nil)), decoded(stored))
		for record, err := range r.log.Read(t.Context(), all[0].Session(), 0) {
			equal(t, "the error of Read", err, nil)
			for _, secret := range []string{password, inURL, token, "T5MWQ2"} {
				equal(t, "whether an event has "+secret, bytes.Contains(record.Data, []byte(secret)), false)
			}
		}
	}
}
