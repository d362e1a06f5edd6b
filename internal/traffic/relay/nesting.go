package relay

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/origin"
	"github.com/agentlog/agentlog/internal/procmark"
	"github.com/agentlog/agentlog/internal/traffic/endpoint"
)

// ListenerVariable tells a recorded program the address of its recorder, in case it starts a recorder of its own.
const ListenerVariable = "AGENTLOG_RECORDER"

// recordedHeader names the logs in which a request is being recorded already.
const recordedHeader = endpoint.HeaderPrefix + "Recorded"

// nesting keeps two recorders, one inside the other, from storing a reply twice in the same log.
type nesting struct {
	outer string // the address of the recorder that this process runs under, if any
	log   string // a digest of the log's name, or empty if no other process can reach the log
}

func findNesting(log eventlog.Log) nesting {
	n := nesting{outer: os.Getenv(ListenerVariable)}
	if name := procmark.NameOf(log); name != "" {
		n.log = fmt.Sprintf("%x", sha256.Sum256([]byte(name)))
	}
	return n
}

// mark reports whether a request goes to the outer recorder, and if so names this log in it.
func (n nesting) mark(out *http.Request) bool {
	if n.outer == "" || !origin.SameText(n.outer, out.URL.String()) {
		return false
	}
	if n.log != "" && out.Header != nil {
		out.Header.Add(recordedHeader, n.log)
	}
	return true
}

// isRecorded reports whether an inner recorder has this log, and so has the request.
func (n nesting) isRecorded(request *http.Request) bool {
	return n.log != "" && slices.Contains(request.Header.Values(recordedHeader), n.log)
}
