package postgres

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/agentlog/agentlog/internal/livetext"
	"github.com/agentlog/agentlog/internal/sleep"
)

// Live text passes between processes as notifications, and only for the sessions that somebody listens to. Each
// payload is the sender's id, a verb and its argument, with a space between them. A verb that is not known is ignored.
const (
	verbJoin  = "join"  // the sender has a new subscriber to these sessions, and needs their replies from the beginning
	verbStay  = "stay"  // it still has subscribers to these sessions
	verbLeave = "leave" // it has none to these any more
	verbHello = "hello" // it has just begun to listen, so everybody should join again
	verbText  = "text"  // pieces of replies, in base64
)

const (
	// liveGap lets one statement take in the deltas of all sessions. It bounds how often live text takes the lock that
	// PostgreSQL has for notifications, which appends need too.
	liveGap = 50 * time.Millisecond
	// A process says every stayEvery which sessions it listens to. One that has died is forgotten after wantedFor.
	stayEvery, wantedFor = 10 * time.Second, 35 * time.Second
	// liveMessageSize is 7,600 bytes in base64, and a payload must be shorter than 8,000.
	liveMessageSize = 5700
	// sessionsInPayload fit in one, since an id has up to 267 bytes in base64.
	sessionsInPayload   = 28
	payloadsInStatement = 64
	maxWanted           = 100_000
)

// carrier lets [Log] embed a Carrier without exporting the field.
type carrier = livetext.Carrier

// live relays live text. It receives on the connection on which the tail listens, and sends on one that it borrows
// from the pool. Behind a pooler nobody can listen, so it sends nothing.
type live struct {
	log     *Log
	board   livetext.Board
	tap     *livetext.Reader
	id      string
	channel string
	woken   chan struct{}

	mu        sync.Mutex        // the board's lock comes first
	listeners map[string]int    // this process's subscribers, by session
	news      map[string]string // the verb that is yet to be sent for a session
	greets    bool
	wanted    map[string]map[string]time.Time // by session and process, when its interest lapses
}

func (v *live) open(l *Log) {
	v.log, v.id, v.woken = l, rand.Text(), make(chan struct{}, 1)
	// Any role may listen on any channel, so the name comes from what only the log's readers know.
	v.channel = fmt.Sprintf("agentlog_%.16x", sha256.Sum256([]byte(l.schema+" "+l.id)))
	v.listeners, v.news, v.wanted = map[string]int{}, map[string]string{}, map[string]map[string]time.Time{}
	v.board.Demand, v.tap, l.carrier = v.demand, v.board.Tap(v.isWanted), livetext.Carry(&v.board)
}

func (v *live) isWanted(session string) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return len(v.wanted[session]) > 0
}

func (v *live) demand(session string) (release func()) {
	v.count(session, 1)
	return func() {
		if v.count(session, -1) == 0 {
			v.board.Forget(session)
		}
	}
}

// count changes the number of a session's subscribers, and returns it.
func (v *live) count(session string, change int) int {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.listeners[session] += change
	n, verb := v.listeners[session], verbJoin
	if n == 0 {
		delete(v.listeners, session)
		verb = verbLeave
	}
	if (n == 0 || change > 0) && !v.log.Pooled() {
		v.news[session] = verb
		signal(v.woken)
	}
	return n
}

// announce has all the sessions that are listened to here sent again, with a verb.
func (v *live) announce(verb string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for session := range v.listeners {
		if v.news[session] != verbJoin {
			v.news[session] = verb
		}
	}
	signal(v.woken)
}

// connected follows each new listening connection, before which notifications may have been missed.
func (v *live) connected() {
	v.mu.Lock()
	v.greets = true
	v.mu.Unlock()
	v.announce(verbJoin)
}

// receive takes a notification.
func (v *live) receive(payload string) {
	fields := strings.Split(payload, " ")
	if len(fields) < 2 || fields[0] == v.id {
		return
	}
	switch sender, verb, arguments := fields[0], fields[1], fields[2:]; verb {
	case verbHello:
		v.announce(verbJoin)
	case verbJoin, verbStay, verbLeave:
		for _, encoded := range arguments {
			if session, err := base64.RawURLEncoding.DecodeString(encoded); err == nil && len(session) > 0 {
				if isNew := v.want(string(session), sender, verb != verbLeave); isNew || verb == verbJoin {
					v.tap.Rewind(string(session))
				}
			}
		}
	case verbText:
		message, _ := base64.StdEncoding.DecodeString(strings.Join(arguments, "")) // what is malformed is left out
		for _, piece := range livetext.Decode(message) {
			if v.isListenedTo(piece.Session) {
				v.board.Put(nil, piece)
			}
			if !v.isListenedTo(piece.Session) { // its last subscriber may have left just now
				v.board.Forget(piece.Session)
			}
		}
	}
}

func (v *live) isListenedTo(session string) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.listeners[session] > 0
}

// want notes whether another process listens to a session, and reports whether it has begun to.
func (v *live) want(session, process string, listens bool) (isNew bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	processes := v.wanted[session]
	if !listens {
		if delete(processes, process); len(processes) == 0 {
			delete(v.wanted, session)
		}
		return false
	}
	if processes == nil {
		if len(v.wanted) == maxWanted {
			return false
		}
		processes = map[string]time.Time{}
		v.wanted[session] = processes
	}
	_, known := processes[process]
	processes[process] = time.Now().Add(wantedFor)
	return !known
}

func (v *live) forgetLapsed() {
	v.mu.Lock()
	defer v.mu.Unlock()
	now := time.Now()
	maps.DeleteFunc(v.wanted, func(_ string, processes map[string]time.Time) bool {
		maps.DeleteFunc(processes, func(_ string, lapses time.Time) bool { return lapses.Before(now) })
		return len(processes) == 0
	})
}

// sendLoop reports no errors. The tail reports a database that is away, and the events have the text in any case.
func (v *live) sendLoop() {
	stay := time.NewTicker(stayEvery)
	defer stay.Stop()
	for lifetime := v.log.lifetime; lifetime.Err() == nil; _ = sleep.For(lifetime, liveGap) {
		select {
		case <-lifetime.Done():
		case <-v.woken:
		case <-v.tap.Ready():
		case <-stay.C:
			v.forgetLapsed()
			v.announce(verbStay)
		}
		if payloads := v.takePayloads(); !v.log.Pooled() && v.send(lifetime, payloads) != nil {
			_ = sleep.For(lifetime, pollEvery)
			v.tap.Rewind("")
			v.connected()
		}
	}
}

func (v *live) takePayloads() (payloads []string) {
	for _, message := range livetext.Encode(v.tap.Take(), liveMessageSize) {
		payloads = append(payloads, v.id+" "+verbText+" "+base64.StdEncoding.EncodeToString(message))
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.greets {
		payloads = append(payloads, v.id+" "+verbHello)
	}
	byVerb := map[string][]string{}
	for session, verb := range v.news {
		byVerb[verb] = append(byVerb[verb], base64.RawURLEncoding.EncodeToString([]byte(session)))
	}
	for verb, sessions := range byVerb {
		for some := range slices.Chunk(sessions, sessionsInPayload) {
			payloads = append(payloads, v.id+" "+verb+" "+strings.Join(some, " "))
		}
	}
	v.greets = false
	clear(v.news)
	return payloads
}

// send makes one attempt. Its transactions write nothing, so they wait for no sync.
func (v *live) send(ctx context.Context, payloads []string) error {
	ctx, cancel := context.WithTimeout(ctx, outageTimeout)
	defer cancel()
	for some := range slices.Chunk(payloads, payloadsInStatement) {
		if _, err := v.log.pool.Exec(ctx, `select pg_notify($1, payload) from unnest($2::text[]) as payload`, v.channel, some); err != nil {
			return err
		}
	}
	return nil
}
