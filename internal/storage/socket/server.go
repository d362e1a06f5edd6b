package socket

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
)

const (
	maxConns = 256
	// acceptPause keeps a process that is out of file descriptors from spinning.
	acceptPause = 50 * time.Millisecond
)

// Holder is what a server says of itself. It is JSON, so that any release can read any other's.
type Holder struct {
	Protocol int       `json:"protocol"`
	PID      int       `json:"pid"`
	Program  string    `json:"program"` // never its arguments, which may hold secrets
	Since    time.Time `json:"since"`
}

func (h Holder) String() string {
	switch {
	case h.PID == 0:
		return "another process"
	case h.Since.IsZero():
		return fmt.Sprintf("process %d", h.PID)
	}
	return fmt.Sprintf("process %d (%.80q, since %s)", h.PID, h.Program, h.Since.Local().Format("2006-01-02 15:04:05 MST"))
}

var program = sync.OnceValue(func() string {
	path, err := os.Executable()
	if err != nil {
		return "unknown"
	}
	return strings.ToValidUTF8(filepath.Base(path), "?")
})

// Handler answers a request, in as many parts as it likes. ctx ends with the server or the connection.
type Handler func(ctx context.Context, request []byte, part func([]byte) error) (last []byte)

// Server answers requests, one at a time on each connection.
type Server struct {
	address  Address
	listener net.Listener
	holder   Holder
	handle   Handler

	life    context.Context
	end     context.CancelFunc
	running sync.WaitGroup

	mu    sync.Mutex
	bound string // the socket's path, which Follow changes; empty after Close
}

// Serve listens at an address. The caller must have the file's lock, and keep it until Close returns.
func Serve(address Address, protocol int, handle Handler) (*Server, error) {
	listener, err := address.listen()
	if err != nil {
		return nil, err
	}
	s := &Server{address: address, listener: listener, handle: handle, bound: address.path()}
	s.holder = Holder{protocol, os.Getpid(), program(), time.Now()}
	s.life, s.end = context.WithCancel(context.Background())
	s.running.Go(s.accept)
	return s, nil
}

// Close removes the socket, and waits for the handlers but for no client.
func (s *Server) Close() {
	s.mu.Lock()
	_ = os.Remove(s.bound) // the folder may be gone, and the next holder clears a stale socket
	s.bound = ""
	s.mu.Unlock()
	s.end()
	_ = s.listener.Close()
	s.running.Wait()
}

// Follow renames the socket after the file that the holder itself has put at path. Connections stay open. If that fails,
// those who dial are told that there is no socket.
func (s *Server) Follow(path string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if address, err := Beside(path); err == nil && s.bound != "" && os.Rename(s.bound, address.path()) == nil {
		s.bound = address.path()
	}
}

func (s *Server) accept() {
	slots := make(chan struct{}, maxConns)
	for {
		raw, err := s.listener.Accept()
		if err != nil && s.life.Err() != nil {
			return
		} else if err != nil {
			time.Sleep(acceptPause)
			continue
		}
		c, _, err := s.address.admit(raw)
		if err != nil {
			continue
		}
		select {
		case slots <- struct{}{}:
			s.running.Go(func() {
				s.serveConn(c)
				<-slots
			})
		default:
			c.close()
		}
	}
}

func (s *Server) serveConn(c *conn) {
	defer c.close()
	ctx, cancel := context.WithCancel(s.life)
	defer cancel()
	defer context.AfterFunc(ctx, c.interrupt)()
	var working atomic.Bool
	s.running.Go(func() {
		defer cancel()
		sendHeartbeats(ctx, c, &working)
	})
	hello, err := json.Marshal(s.holder)
	if err == nil {
		err = c.send(kindHello, hello)
	}
	for err == nil {
		kind, request, failure := c.receive()
		if failure != nil || kind != kindRequest {
			_ = c.send(kindGoodbye, nil) // a request may be on its way, and its sender may safely try again
			return
		}
		working.Store(true)
		last := s.handle(ctx, request, func(part []byte) error { return c.send(kindPart, part) })
		working.Store(false)
		err = c.send(kindLast, last)
	}
}

// sendHeartbeats lets a client tell a long request from a stopped server. It returns early if the client has gone.
func sendHeartbeats(ctx context.Context, c *conn, working *atomic.Bool) {
	ticker := time.NewTicker(beat)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			if working.Load() && c.send(kindHeartbeat, nil) != nil {
				return
			}
		}
	}
}
