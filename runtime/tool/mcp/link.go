package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	// maxMessage bounds one message from a server.
	maxMessage = 16 << 20
	// beforeDiscovery is the last version of the protocol that begins with initialize.
	beforeDiscovery = "2025-11-25"
)

var errNoDiscovery = errors.New("it did not answer server/discover")

// discoveryTimeout is how long a command has to answer the first request. It is long because a launcher may first
// download the server.
var discoveryTimeout = connectTimeout / 2

// carrier is what a link runs on: a child process, or HTTP.
type carrier interface {
	transport() sdk.Transport
	// agreed is told the protocol version that the handshake settled on.
	agreed(version string)
	// release frees the carrier once its connection is closed.
	release()
	// finalOutput is what the server wrote that may explain an error. It is complete once the carrier is released.
	finalOutput() string
}

// link is one connection to a server. A broken one is replaced, never mended.
type link struct {
	carrier carrier
	tap     *tap
	session *sdk.ClientSession
	calls   sync.WaitGroup // in flight
	closing sync.Once
	// undiscovered is set if a command ignored server/discover, or did not survive it.
	undiscovered bool
}

// dial asks for a version of the protocol, or with none for the newest.
// It lists the tools each time, since the SDK learns from the list which arguments go in HTTP headers too.
func dial(ctx context.Context, server Server, version string) (_ *link, _ []listedTool, err error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	l := &link{}
	if server.URL != "" {
		l.carrier = newRemote(server)
	} else {
		l.carrier, err = startChild(server)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("it could not be started: %w", err)
	}
	l.tap = &tap{inner: l.carrier.transport(), overHTTP: server.URL != ""}

	client := sdk.NewClient(&sdk.Implementation{Name: "agentlog", Version: "1"}, &sdk.ClientOptions{
		Capabilities:   &sdk.ClientCapabilities{},                  // no roots, which some servers would put in place of their own
		MultiRoundTrip: &sdk.MultiRoundTripOptions{Disabled: true}, // it would send a call again, unrecorded
	})
	client.AddSendingMiddleware(l.followHandshake)
	registerTaskMethods(client)
	var tools []listedTool
	l.session, err = client.Connect(ctx, l.tap, &sdk.ClientSessionOptions{ProtocolVersion: version})
	switch {
	case err == nil:
		tools, err = l.listTools(ctx)
	case l.undiscovered:
		err = cmp.Or(ctx.Err(), errNoDiscovery)
	}
	if err != nil {
		return nil, nil, l.failed(fmt.Errorf("connecting: %w", err))
	}
	return l, tools, nil
}

// followHandshake bounds the wait for discovery. The SDK goes back to initialize only for a server that answers with an error.
func (l *link) followHandshake(next sdk.MethodHandler) sdk.MethodHandler {
	return func(ctx context.Context, method string, request sdk.Request) (sdk.Result, error) {
		discovering := method == "server/discover" && !l.tap.overHTTP
		if discovering {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, discoveryTimeout)
			defer cancel()
		}
		result, err := next(ctx, method, request)
		if discovering && err != nil && (ctx.Err() != nil || l.broken()) {
			l.undiscovered = true
			_ = l.tap.Close()
		}
		if handshake, ok := result.(*sdk.InitializeResult); ok {
			l.carrier.agreed(handshake.ProtocolVersion)
		}
		return result, err
	}
}

func (l *link) broken() bool { return l.tap.broken.Load() }

// failed closes the link, and adds to err what the server had to say.
func (l *link) failed(err error) error {
	l.close()
	return fmt.Errorf("%w%s", err, l.carrier.finalOutput())
}

// close ends the link. It does not close the session first, since that would wait for the calls in flight. Errors no
// longer matter here.
func (l *link) close() {
	l.closing.Do(func() {
		_ = l.tap.Close()
		l.carrier.release()
		if l.session != nil {
			_ = l.session.Close()
		}
	})
}
