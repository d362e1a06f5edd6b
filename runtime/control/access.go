package control

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// Access is what a caller may do. Each level includes those below it, except that Read sends no messages.
type Access int

// The levels.
const (
	None  Access = 0
	Chat  Access = 5  // talk with the agent, on the routes under /chat and in the sessions that the Grant names
	Read  Access = 10 // see every session, with all of its text
	Steer Access = 20 // also start, answer, amend and stop them
)

// Grant is an [Authorizer]'s answer to a request. The zero Grant means an unknown caller, who gets a 401.
type Grant struct {
	// Who is recorded as the author of whatever the caller sends or asks for.
	Who    string
	Access Access
	// Tenant, if set, limits the caller to the sessions that have this value in the label [projector.LabelTenant]. The
	// others seem not to exist, and the sessions that the caller starts get the label. The caller can neither amend a policy
	// nor reach the kill switch.
	Tenant string

	// A grant of [Chat] needs a Session, an Owner or both, and no other grant may have any of these three fields.
	//
	// Session is the one session that the caller may start and talk in. Owner identifies an end user, who may start
	// sessions, and talk in those whose label [LabelChatOwner] is Owner. Labels are set on a session with each of the
	// caller's messages. The pointer keeps a Grant comparable.
	Session, Owner string
	Labels         *map[string]string
}

// Authorizer says who is calling. On the routes of one session, the session's id is the request's path value "id". The
// Authorizer is asked again with the id that a caller gives a new session, and with the root of a child that is
// resumed. An error means that it could not tell: the error is logged, and the caller gets a 503. It must be safe for
// concurrent use.
type Authorizer func(*http.Request) (Grant, error)

// Bearer authorizes the requests that carry one of these tokens in an Authorization header. An empty token opens nothing.
func Bearer(grants map[string]Grant) Authorizer {
	byDigest := map[[sha256.Size]byte]Grant{} // so that timing reveals nothing of a token
	for token, grant := range grants {
		byDigest[sha256.Sum256([]byte(token))] = grant
	}
	return func(r *http.Request) (Grant, error) {
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		if token = strings.TrimSpace(token); token == "" || !strings.EqualFold(scheme, "Bearer") {
			return Grant{}, nil
		}
		return byDigest[sha256.Sum256([]byte(token))], nil
	}
}

// Admit makes the checks that each route begins with: of the Host, the Origin and the caller. It is for a service's
// own pages beside the API. It refuses with an [Error], such as an [ErrUnauthorized] or an [ErrForbidden].
func (h *Handler) Admit(r *http.Request, need Access) (Grant, error) {
	if !h.knowsHost(r.Host) {
		return Grant{}, refusal(codeForbidden, "this server does not answer to the name %.200q", r.Host)
	}
	if h.isCrossOrigin(r) {
		return Grant{}, refusal(codeForbidden, "the pages of another site may not call this server")
	}
	switch grant, err := h.config.Authorize(r); {
	case err != nil:
		h.config.Logger.ErrorContext(r.Context(), "agentlog: a request cannot be authorized", "error", err)
		return Grant{}, refusal(codeUnavailable, "the request cannot be authorized just now")
	case grant == Grant{}:
		return Grant{}, refusal(codeUnauthorized, "the request needs a valid token")
	case grant.checkScope() != nil:
		h.config.Logger.ErrorContext(r.Context(), "agentlog: the Authorizer gave a grant that cannot be used", "error", grant.checkScope())
		return Grant{}, refusal(codeForbidden, "this caller may not see that")
	case grant.Access < Read && (grant.Access != Chat || need != Chat):
		return Grant{}, refusal(codeForbidden, "this caller may not see that")
	case grant.Access < need:
		return Grant{}, refusal(codeForbidden, "this caller may only read")
	default:
		return grant, nil
	}
}

// admitTo checks that the caller may steer another session, which the request would also change.
func (h *Handler) admitTo(x *exchange, session string) error {
	r := x.Clone(x.Context())
	r.SetPathValue("id", session)
	_, err := h.Admit(r, Steer)
	return err
}

// knowsHost guards against DNS rebinding, where another site points its own name at this address. That attack needs a
// name, so a Host that is an IP address is always accepted.
func (h *Handler) knowsHost(hostAndPort string) bool {
	host := strings.TrimSuffix((&url.URL{Host: hostAndPort}).Hostname(), ".")
	is := func(name string) bool {
		return name == "*" || strings.EqualFold(name, host) || strings.EqualFold(name, hostAndPort)
	}
	_, err := netip.ParseAddr(host)
	return err == nil || is("localhost") || slices.ContainsFunc(h.config.Hosts, is)
}

var crossOriginWrites = http.NewCrossOriginProtection()

// isCrossOrigin also checks the Origin of GET requests, which the standard library lets pass.
func (h *Handler) isCrossOrigin(r *http.Request) bool {
	origin := r.Header.Get("Origin")
	if origin == "" {
		return crossOriginWrites.Check(r) != nil
	}
	if slices.Contains(h.config.Origins, origin) || r.Header.Get("Sec-Fetch-Site") == "same-origin" { // a proxy may have changed the Host
		return false
	}
	u, err := url.Parse(origin)
	return err != nil || !strings.EqualFold(u.Host, r.Host) || crossOriginWrites.Check(r) != nil
}

func checkOrigins(origins []string) error {
	for _, origin := range origins {
		if u, err := url.Parse(origin); err != nil || u.Host == "" || origin != u.Scheme+"://"+u.Host {
			return fmt.Errorf("an origin is a scheme and a host, such as https://admin.example.com, not %.200q", origin)
		}
	}
	return nil
}
