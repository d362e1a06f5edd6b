package relay

import (
	"crypto/rand"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"

	"github.com/agentlog/agentlog/internal/origin"
	"github.com/agentlog/agentlog/internal/provider"
	"github.com/agentlog/agentlog/internal/traffic/endpoint"
	"github.com/agentlog/agentlog/internal/wire"
)

// Proxy is a handler that forwards through a relay. Each of its paths stands for the base URL of one upstream server, and
// it forwards to no other.
type Proxy struct {
	relay  *Relay
	routes []route
}

// route forwards what is below a path to what is below a base URL.
type route struct {
	relay *Relay
	path  string
	base  *url.URL // with no slash at the end of its path
}

// ProxyTransport returns the Next for a proxy's relay. It leaves compression to the client and the server.
func ProxyTransport() *http.Transport {
	const idleConnections = 64 // An agent's subagents all ask one server.
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.DisableCompression, transport.MaxIdleConnsPerHost = true, idleConnections
	return transport
}

// NewProxy returns a proxy with no upstream server yet.
func NewProxy(relay *Relay) *Proxy { return &Proxy{relay: relay} }

// Add has the proxy forward to a base URL, and returns the path that stands for it. It must be called before serving.
func (p *Proxy) Add(name string, upstream *url.URL) (path string) {
	base := new(*upstream)
	base.Path, base.RawPath = strings.TrimRight(base.Path, "/"), strings.TrimRight(base.RawPath, "/")
	p.relay.journal.AddSecrets(SecretsOf(&http.Request{URL: base})...)
	path = "/" + name
	if base.User != nil || base.RawQuery != "" { // The proxy adds these to a request, so other users must not find the path.
		path += "-" + strings.ToLower(rand.Text())
	}
	if strings.HasSuffix(base.Path, "/v1") { // Some clients add /v1 to a base URL unless it ends so.
		path += "/v1"
	}
	p.routes = append(p.routes, route{p.relay, path, base})
	return path
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	for _, to := range p.routes {
		if _, within := below(r.URL.EscapedPath(), to.path); within {
			// Codex, when signed in with ChatGPT, would have chosen this other server of OpenAI's, where its token is valid.
			if r.Header.Get("ChatGPT-Account-Id") != "" && to.base.String() == "https://"+provider.OpenAIHost+"/v1" {
				to.base = &url.URL{Scheme: "https", Host: "chatgpt.com", Path: "/backend-api/codex"}
			}
			w.Header()["Content-Type"] = nil // Otherwise net/http guesses one where the server has sent none.
			(&httputil.ReverseProxy{
				Rewrite: to.rewrite, Transport: p.relay, ModifyResponse: to.redirect, ErrorHandler: to.unreachable,
				FlushInterval: -1, ErrorLog: silent,
			}).ServeHTTP(w, r)
			return
		}
	}
	const problem = "a request was for a path that is not below a base URL of this recorder"
	p.relay.warn(problem)
	endpoint.Failure{Status: http.StatusNotFound, Code: "agentlog_bad_path", Message: problem}.ServeHTTP(w, r)
}

// silent discards what net/http logs, because the terminal belongs to the program.
var silent = log.New(io.Discard, "", 0)

// below returns the part of a path that follows a prefix of whole segments.
func below(path, prefix string) (rest string, within bool) {
	rest, within = strings.CutPrefix(path, prefix)
	return rest, within && (rest == "" || rest[0] == '/')
}

func (to route) rewrite(r *httputil.ProxyRequest) {
	rest, _ := below(r.In.URL.EscapedPath(), to.path)
	// The Vercel AI SDK adds /v1 to Anthropic's own address, but expects it in any other.
	if _, bare := below(rest, "/messages"); bare && to.base.Host == provider.AnthropicHost && to.base.Path == "" {
		rest = "/v1" + rest
	}
	target := &url.URL{Scheme: to.base.Scheme, Host: to.base.Host, RawPath: to.base.EscapedPath() + rest, RawQuery: r.In.URL.RawQuery}
	target.Path, _ = url.PathUnescape(target.RawPath) // Both parts were escaped by net/url.
	own := r.In.URL.Query()
	for parameter := range strings.SplitSeq(to.base.RawQuery, "&") {
		if name, _, _ := strings.Cut(parameter, "="); parameter != "" && !own.Has(name) {
			target.RawQuery = strings.TrimPrefix(target.RawQuery+"&"+parameter, "&")
		}
	}
	r.Out.URL, r.Out.Host = target, ""

	header := r.Out.Header
	if user := to.base.User; user != nil && header.Get("Authorization") == "" {
		password, _ := user.Password()
		r.Out.SetBasicAuth(user.Username(), password)
	}
	for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
		if values := r.In.Header[name]; values != nil { // ReverseProxy has removed the client's own.
			header[name] = values
		}
	}
	header.Del("Upgrade") // What followed a change of protocol could not be recorded.
	header.Del("Connection")
	if endpoint.APIOf(r.Out) != "" {
		wire.AllowResend(header)
	}
}

// redirect keeps a client that follows a redirect within the base URL on the proxy. Any other redirect is left to the
// client, as it would be without the proxy.
func (to route) redirect(response *http.Response) error {
	location, err := response.Location()
	if err != nil || response.StatusCode/100 != 3 {
		return nil //nolint:nilerr // The response has no Location that a client could follow.
	}
	if rest, within := below(location.EscapedPath(), to.base.EscapedPath()); within && origin.Same(location, to.base) {
		response.Header.Set("Location", strings.TrimSuffix(to.path+rest+"?"+location.RawQuery, "?"))
		return nil
	}
	if sent, err := url.Parse(response.Header.Get("Location")); err == nil && !sent.IsAbs() {
		response.Header.Set("Location", location.String()) // The client would take it to be relative to the proxy.
	}
	if endpoint.APIOf(response.Request) != "" {
		to.relay.warn("the server redirected a model request to " + location.Host +
			", outside the base URL; what the program sends there is not recorded")
	}
	return nil
}

func (to route) unreachable(w http.ResponseWriter, r *http.Request, err error) {
	endpoint.Failure{
		Status: http.StatusBadGateway, Code: "agentlog_unreachable", Message: "no answer from " + to.base.Host + ": " + err.Error(),
	}.ServeHTTP(w, r)
}
