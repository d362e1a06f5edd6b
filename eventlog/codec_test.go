package eventlog_test

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/vmihailenco/msgpack/v5"

	"github.com/agentlog/agentlog/eventlog"
)

var sameBody = cmp.Options{cmpopts.EquateEmpty(), cmp.Exporter(func(reflect.Type) bool { return true })}

// FuzzDecode holds the decoder to msgpack's own: what it accepts is stored again without loss, as bytes that the library reads alike.
func FuzzDecode(f *testing.F) {
	for _, kind := range vocabulary {
		f.Add(must(eventlog.Seal("s", eventlog.Head{}, eventlog.Event{At: 5, Key: "k", Body: kind.body}))[0].Data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		e, err := eventlog.Record{Data: data}.Decode()
		if (err == nil) != (e.Body != nil) {
			t.Fatalf("got body %v with error %v", e.Body, err)
		}
		if _, unknown := e.Body.(*eventlog.Unknown); err != nil || unknown || e.Needs > eventlog.ReaderVersion {
			return
		}
		record := must(eventlog.Seal("s", eventlog.Head{}, e))[0]
		e.Head = record.Head
		if diff := cmp.Diff(e, must(record.Decode()), sameBody); diff != "" {
			t.Errorf("stored again, it reads differently:\n%s", diff)
		}
		if diff := cmp.Diff(e.Body, readWithLibrary(record.Data, e.Body), sameBody); diff != "" {
			t.Errorf("msgpack reads it differently:\n%s", diff)
		}
	})
}

func readWithLibrary(data []byte, like eventlog.Body) eventlog.Body {
	var fields map[string]msgpack.RawMessage
	check(msgpack.Unmarshal(data, &fields))
	body := reflect.New(reflect.TypeOf(like).Elem()).Interface().(eventlog.Body)
	decoder := msgpack.NewDecoder(bytes.NewReader(fields["body"]))
	decoder.SetCustomStructTag("json")
	check(decoder.Decode(body))
	return body
}
