package model_test

import (
	"cmp"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/internal/wire/cassette"
)

// exchange is a recorded request, if it was kept, and its response.
type exchange struct {
	request string
	status  int
	header  http.Header
	body    string
}

func (e exchange) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	for name, values := range e.header {
		if name != "Content-Length" && name != "Content-Encoding" && name != "Transfer-Encoding" { // the body is stored decoded
			w.Header()[name] = values
		}
	}
	w.WriteHeader(cmp.Or(e.status, http.StatusOK))
	_, _ = io.WriteString(w, e.body)
}

func readWire(t *testing.T, name string) string {
	t.Helper()
	shared := os.Getenv("AGENTLOG_SHARED")
	if shared == "" {
		t.Skip("AGENTLOG_SHARED does not name the folder of recorded exchanges")
	}
	data, err := os.ReadFile(filepath.Join(shared, "wire", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func apiOf(file string) api {
	folder, _, _ := strings.Cut(file, "/")
	return api(folder)
}

func load(t *testing.T, file string) []exchange {
	t.Helper()
	recorded, err := cassette.Parse(file, readWire(t, file))
	must(t, err)
	exchanges := make([]exchange, len(recorded))
	for i, e := range recorded {
		exchanges[i] = exchange{e.Request, e.Status, e.Header, e.Body}
	}
	return exchanges
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
