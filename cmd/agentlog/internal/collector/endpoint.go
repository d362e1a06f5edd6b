package collector

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
)

const variablePrefix = "OTEL_EXPORTER_OTLP_"

// minSecret keeps a value such as a tenant's number from being masked in a status code.
const minSecret = 4

// ErrNoEndpoint means that no collector is configured. The SDK would try a default address instead.
var ErrNoEndpoint = errors.New("otel needs a collector: give --endpoint, such as http://localhost:4318, or set " + variablePrefix + "ENDPOINT")

var headerName = regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$")

// signal is TRACES or METRICS, as the variables spell it.
type signal string

const (
	traces  signal = "TRACES"
	metrics signal = "METRICS"
)

// variable returns the name and the value of a variable: the signal's own if that is set, and otherwise the one for all
// signals.
func (s signal) variable(suffix string) (name, value string) {
	name = variablePrefix + string(s) + "_" + suffix
	if getenv(name) == "" {
		name = variablePrefix + suffix
	}
	return name, getenv(name)
}

func getenv(name string) string { return strings.TrimSpace(os.Getenv(name)) }

func (s signal) isOff() bool { return os.Getenv("OTEL_"+string(s)+"_EXPORTER") == "none" }

// endpoint returns the URL for a signal, or nil if the signal is not to be sent. No error quotes the URL, which may
// hold a password.
func (s signal) endpoint(flag string) (*url.URL, error) {
	name, value := s.variable("ENDPOINT")
	complete := flag == "" && name != variablePrefix+"ENDPOINT"
	if flag != "" {
		name, value = "--endpoint", flag
	}
	if value == "" || s.isOff() {
		return nil, nil
	}
	if name, protocol := s.variable("PROTOCOL"); protocol != "" && !strings.HasPrefix(protocol, "http/") {
		return nil, fmt.Errorf("%s is %.20q, and otel sends only over HTTP: use http/protobuf, usually at port 4318", name, protocol)
	}
	u, err := url.Parse(value)
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "":
		return nil, fmt.Errorf("%s must be an http or https URL, such as http://localhost:4318", name)
	case u.User != nil || u.RawQuery != "":
		return nil, fmt.Errorf("%s can have no user, password or query; put credentials in %sHEADERS", name, variablePrefix)
	case complete: // a signal's own variable already has the path
		return u, nil
	}
	u.Path, u.RawPath = strings.TrimSuffix(u.Path, "/v1/traces"), "" // as it is often pasted
	return u.JoinPath("v1", strings.ToLower(string(s))), nil
}

// headers returns the signal's headers. It also returns their values as secrets, because a collector may echo one that
// it refuses.
func (s signal) headers() (header http.Header, secrets []string, err error) {
	name, list := s.variable("HEADERS")
	if list == "" {
		return nil, nil, nil
	}
	header = http.Header{}
	for i, entry := range strings.Split(list, ",") {
		key, value, found := strings.Cut(entry, "=")
		key = strings.TrimSpace(key)
		value, err := url.PathUnescape(strings.TrimSpace(value))
		if !found || err != nil || strings.ContainsAny(key, ": ") {
			return nil, nil, fmt.Errorf("entry %d of %s is not NAME=VALUE, with the value percent-encoded", i+1, name)
		}
		if headerName.MatchString(key) { // the SDK skips any other
			header.Set(key, value)
		}
		secrets = append(secrets, value, value[strings.LastIndex(value, " ")+1:]) // also without a scheme such as Bearer
	}
	secrets = slices.DeleteFunc(secrets, func(secret string) bool { return len(secret) < minSecret })
	return header, secrets, nil
}
