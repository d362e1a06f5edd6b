package runtime_test

import (
	"errors"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
)

func TestAnAuthorIsRecordedAndMaskedAndChangesNoRequest(t *testing.T) {
	anonymous := newRig(t, "default: allow", say("one"))
	must(anonymous.open().Send(t.Context(), "s", "Hi"))

	r := newRig(t, "default: allow", say("one"), say("two"))
	r.options = []runtime.Option{runtime.WithSecrets("hunter2")}
	rt, by := r.open(), runtime.By("ana hunter2")
	must(rt.Send(t.Context(), "s", "Hi", by))
	equal(t, "the request", recorded[*eventlog.ModelAsked](r)[0].Digest, recorded[*eventlog.ModelAsked](anonymous)[0].Digest)
	check(rt.Post(t.Context(), "s", "More", by, runtime.Labels(map[string]string{"a": "1"})))
	r.wait(rt)
	must(rt.Label(t.Context(), "s", map[string]string{"b": "2"}, by, runtime.Because("sorted")))
	check(rt.Fork(t.Context(), "s", 1, "f", by, runtime.Because("a retry")))

	const ana = "ana " + eventlog.Masked
	spoke, labelled := recorded[*eventlog.UserSpoke](r), recorded[*eventlog.Labelled](r)
	fork := folded(must(projector.Load(t.Context(), r.log, "f"))).Forked()
	equal(t, "the messages", []string{spoke[0].By, spoke[1].By}, []string{ana, ana})
	equal(t, "the labels and the fork", []eventlog.Author{labelled[0].Author, labelled[1].Author, fork.Author},
		[]eventlog.Author{{By: ana}, {By: ana, Why: "sorted"}, {By: ana, Why: "a retry"}})

	_, labelErr := rt.Label(t.Context(), "s", map[string]string{"c": "3"}, runtime.ForSession())
	for _, err := range []error{labelErr, rt.Fork(t.Context(), "s", 1, "g", runtime.Revoking())} {
		if !errors.Is(err, eventlog.ErrInvalid) {
			t.Errorf("an option of another request gives %v", err)
		}
	}
}
