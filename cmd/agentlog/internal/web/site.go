package web

import (
	"errors"
	"fmt"
	"html/template"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"golang.org/x/sync/semaphore"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay/source"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/control"
)

// Config says what a site shows.
type Config struct {
	Log eventlog.Log
	// API is mounted at /api, and says who may see the pages.
	API *control.Handler
	// Operator is the one that API records requests with, if it was given one.
	Operator *runtime.Operator
	// Name is the log's name on the page. LogFlag is the value that --log needs in a suggested command, if any.
	Name, LogFlag string
	// Agent names the agent that this process runs, if any. Drives then reports whether it would drive a session.
	Agent  string
	Drives func(*fold.State) bool
	// Notes lists the files that were passed over when transcripts were read into the log.
	Notes source.Notes
}

type site struct {
	Config
	outlines  *outlineCache
	backtests *backtests
	searches  *semaphore.Weighted
}

// New returns the handler of the pages and of the API.
func New(config Config) (http.Handler, error) {
	if config.Operator == nil {
		var err error
		if config.Operator, err = runtime.Operate(config.Log); err != nil {
			return nil, err
		}
	}
	s := &site{config, newOutlines(config.Log), newBacktests(), semaphore.NewWeighted(maxSearches)}
	mux := http.NewServeMux()
	mux.Handle("/api/", http.StripPrefix("/api", config.API))
	for pattern, serve := range map[string]func(*pageRequest) error{
		"GET /{$}":                        s.sessions,
		"GET /waiting":                    s.waiting,
		"GET /sessions/{id}":              s.session,
		"GET /sessions/{id}/search":       s.searchSession,
		"GET /sessions/{id}/turns/{turn}": s.turn,
		"GET /sessions/{id}/events/{seq}": s.event,
		"GET /sessions/{id}/calls/{call}": s.pastCall,
		"GET /sessions/{id}/raise":        s.checkRaise,
		"GET /diff":                       s.diff,
		"GET /backtests":                  s.backtestForm,
		"POST /backtests":                 s.runBacktest,
		"GET /backtests/{backtest}":       s.backtest,
		"/":                               func(*pageRequest) error { return notFound("There is no such page.") },
	} {
		mux.Handle(pattern, s.authorized(serve))
	}
	return mux, nil
}

// pageRequest is an HTTP request for a page, with the access that its token grants.
type pageRequest struct {
	*http.Request
	w     http.ResponseWriter
	site  *site
	query url.Values
	grant control.Grant
	bar   *nav // nil until nav has been called
	// textRefused has what refusesText has found, by session.
	textRefused map[string]bool
}

func (v *pageRequest) canSteer() bool { return v.grant.Access >= control.Steer }

// authorized calls serve only if the request may read, and turns an error into a page.
func (s *site) authorized(serve func(*pageRequest) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		v := &pageRequest{Request: r, w: w, site: s, query: r.URL.Query(), textRefused: map[string]bool{}}
		var err error
		if v.grant, err = s.API.Admit(r, control.Read); err == nil {
			err = serve(v)
		}
		if err == nil {
			return
		}
		switch e := v.messageOf(err); e.Status {
		case http.StatusUnauthorized: // The script then repeats the request with its token.
			w.Header().Set("WWW-Authenticate", `Bearer realm="agentlog"`)
			v.write(e.Status, frame{Title: "Sign in", Locked: true, Main: render("sign-in", e)})
		default:
			v.write(e.Status, frame{Title: http.StatusText(e.Status), Main: render("failure", e), Nav: v.nav()})
		}
	}
}

// messageOf words an error for the visitor. ErrorOf hides the cause of a failure, but someone who may steer can see it.
func (v *pageRequest) messageOf(err error) *control.Error {
	e := control.ErrorOf(err)
	if e.Status == http.StatusInternalServerError && v.canSteer() {
		e.Message = err.Error()
	}
	return e
}

// checkSessionID keeps the log's own streams off the pages.
func checkSessionID(session string) error {
	if strings.HasPrefix(session, eventlog.SystemPrefix) {
		return notFound("There is no such session.")
	}
	return nil
}

func notFound(format string, args ...any) error {
	return &control.Error{Status: http.StatusNotFound, Message: fmt.Sprintf(format, args...)}
}

func badRequest(format string, args ...any) error {
	return &control.Error{Status: http.StatusBadRequest, Message: fmt.Sprintf(format, args...)}
}

// parseOrdinal parses a number that counts from 1. The empty text gives 0.
func parseOrdinal(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if text != "" && (err != nil || n < 1) {
		return 0, badRequest("Want a number from 1 up, not %.40q.", text)
	}
	return n, nil
}

// nav is the bar at the top of each page.
type nav struct {
	Name    string
	Waiting int
	Steers  bool
	Killed  *eventlog.KillSwitched
}

// nav ignores errors, since the page itself then reports them.
func (v *pageRequest) nav() *nav {
	if v.grant.Access < control.Read || v.bar != nil {
		return v.bar
	}
	n := &nav{Name: v.site.Name, Steers: v.canSteer()}
	n.Killed, _ = v.site.Operator.Killed(v.Context())
	_, _ = v.eachSession(url.Values{"pending": {"true"}}, func(sum *projector.Summary) { n.Waiting += len(ownPending(sum)) })
	v.bar = n
	return n
}

// eachSession calls use for each session that an API query finds. It returns the errors of the damaged ones.
func (v *pageRequest) eachSession(query url.Values, use func(*projector.Summary)) (damage []error, err error) {
	for sum, err := range v.site.API.Sessions(v.Context(), query) {
		switch {
		case errors.Is(err, eventlog.ErrDamaged):
			damage = append(damage, err)
		case err != nil:
			return nil, err
		default:
			use(sum)
		}
	}
	return damage, nil
}

// show answers with a page, whose main part is the named template.
func show[Data any](v *pageRequest, f frame, template string, data Data) error {
	f.Nav, f.Main = v.nav(), render(template, data)
	v.write(http.StatusOK, f)
	return nil
}

func (v *pageRequest) write(status int, f frame) {
	header := v.w.Header()
	header.Set("Content-Type", "text/html; charset=utf-8")
	header.Set("Content-Security-Policy", pagePolicy)
	header.Set("Cache-Control", "no-store")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("X-Content-Type-Options", "nosniff")
	v.w.WriteHeader(status)
	// An error in writing means that the client has gone.
	head, tail, _ := strings.Cut(string(render("page", f)), moreMark)
	_, _ = io.WriteString(v.w, head)
	if f.Stream != nil {
		send := func(part template.HTML) {
			_, _ = io.WriteString(v.w, string(part)+moreMark)
			_ = http.NewResponseController(v.w).Flush()
		}
		send("")
		f.Stream(send)
	}
	_, _ = io.WriteString(v.w, tail)
}
