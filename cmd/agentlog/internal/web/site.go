// Package web is the page that agentlog serve shows, and the reports that --html writes.
//
// It is rendered here, by html/template, so a session's text is never markup. The script only fetches pages, and sends what
// a person does to the API of package control. There is no cookie, since a browser would hand that to every other port of the host.
package web

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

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
	// Name stands for the log. LogFlag is what --log must be given in a command, if anything.
	Name, LogFlag string
	// Agent is the one that this process drives, if any, and Drives is then true of its sessions.
	Agent  string
	Drives func(*fold.State) bool
	// Notes are what went by the way when transcripts were read into the log.
	Notes source.Notes
}

type site struct {
	Config
	operator  *runtime.Operator
	outlines  *outlines
	backtests *backtests
}

// New returns the handler of the pages and of the API.
func New(config Config) (http.Handler, error) {
	operator, err := runtime.Operate(config.Log)
	if err != nil {
		return nil, err
	}
	s := &site{config, operator, newOutlines(config.Log), newBacktests()}
	mux := http.NewServeMux()
	mux.Handle("/api/", http.StripPrefix("/api", config.API))
	for pattern, serve := range map[string]func(*visit) error{
		"GET /{$}":                        s.sessions,
		"GET /waiting":                    s.waiting,
		"GET /sessions/{id}":              s.session,
		"GET /sessions/{id}/turns/{turn}": s.turn,
		"GET /sessions/{id}/events/{seq}": s.event,
		"GET /diff":                       s.diff,
		"GET /backtests":                  s.backtestForm,
		"POST /backtests":                 s.runBacktest,
		"GET /backtests/{backtest}":       s.backtest,
		"/":                               func(*visit) error { return missing("There is no such page.") },
	} {
		mux.Handle(pattern, s.guarded(serve))
	}
	return mux, nil
}

// visit is a request for a page that has been let in.
type visit struct {
	*http.Request
	w     http.ResponseWriter
	site  *site
	query url.Values
	grant control.Grant
}

func (v *visit) steers() bool { return v.grant.Access >= control.Steer }

func (s *site) guarded(serve func(*visit) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		v := &visit{Request: r, w: w, site: s, query: r.URL.Query()}
		var err error
		if v.grant, err = s.API.Admit(r, control.Read); err == nil {
			err = serve(v)
		}
		if err == nil {
			return
		}
		switch e := control.ErrorOf(err); e.Status {
		case http.StatusUnauthorized: // the script asks again, with the token
			w.Header().Set("WWW-Authenticate", `Bearer realm="agentlog"`)
			v.write(e.Status, frame{Title: "Sign in", Locked: true, Main: render("sign-in", e)})
		default:
			if e.Status == http.StatusInternalServerError && v.steers() { // the API keeps the cause to itself
				e.Message = err.Error()
			}
			v.write(e.Status, frame{Title: http.StatusText(e.Status), Main: render("failure", e), Nav: v.nav()})
		}
	}
}

func missing(format string, args ...any) error {
	return &control.Error{Status: http.StatusNotFound, Message: fmt.Sprintf(format, args...)}
}

func wrong(format string, args ...any) error {
	return &control.Error{Status: http.StatusBadRequest, Message: fmt.Sprintf(format, args...)}
}

// count reads a number that counts from 1. With no text it is 0.
func count(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if text != "" && (err != nil || n < 1) {
		return 0, wrong("Want a number from 1 up, not %.40q.", text)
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

// nav leaves out what cannot be read, since the page itself then says why.
func (v *visit) nav() *nav {
	if v.grant.Access < control.Read {
		return nil
	}
	n := &nav{Name: v.site.Name, Steers: v.steers()}
	n.Killed, _ = v.site.operator.Killed(v.Context())
	_, _ = v.each(url.Values{"pending": {"true"}}, func(sum *projector.Summary) { n.Waiting += len(ownPending(sum)) })
	return n
}

// each gives use the sessions that a query of the API's finds, and returns the damage of those that cannot be read.
func (v *visit) each(query url.Values, use func(*projector.Summary)) (damage []error, err error) {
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

// show answers with a page, whose main part a template makes.
func show[Data any](v *visit, f frame, template string, data Data) error {
	f.Nav, f.Main = v.nav(), render(template, data)
	v.write(http.StatusOK, f)
	return nil
}

func (v *visit) write(status int, f frame) {
	header := v.w.Header()
	header.Set("Content-Type", "text/html; charset=utf-8")
	header.Set("Content-Security-Policy", pagePolicy)
	header.Set("Cache-Control", "no-store")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("X-Content-Type-Options", "nosniff")
	v.w.WriteHeader(status)
	_, _ = v.w.Write([]byte(render("page", f))) // the client has gone
}
