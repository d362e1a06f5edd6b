package collector

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
)

const variablePrefix = "OTEL_EXPORTER_OTLP_"

// minSecret keeps a value such as a tenant's number from being masked in a status code.
const minSecret = 4

// ErrNoEndpoint stands where the SDK would try a default address.
var ErrNoEndpoint = errors.New("otel needs a collector: give --endpoint, such as http://localhost:4318, or set " + variablePrefix + "ENDPOINT")

// signal is TRACES or METRICS, as the variables spell it.
type signal string

const (
	traces  signal = "TRACES"
	metrics signal = "METRICS"
)

// variable is the signal's own variable if that is set, and otherwise the one for all.
func (s signal) variable(suffix string) (name, value string) {
	name = variablePrefix + string(s) + "_" + suffix
	if strings.TrimSpace(os.Getenv(name)) == "" {
		name = variablePrefix + suffix
	}
	return name, strings.TrimSpace(os.Getenv(name))
}

// endpoint is nil for a signal that is not to be sent. No error echoes the URL, which may hold a password.
func (s signal) endpoint(flag string) (*url.URL, error) {
	name, value := s.variable("ENDPOINT")
	whole := flag == "" && name != variablePrefix+"ENDPOINT"
	if flag != "" {
		name, value = "--endpoint", flag
	}
	if value == "" || os.Getenv("OTEL_"+string(s)+"_EXPORTER") == "none" {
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
	case whole:
		return u, nil
	}
	u.Path, u.RawPath = strings.TrimSuffix(u.Path, "/v1/traces"), "" // as it is often pasted
	return u.JoinPath("v1", strings.ToLower(string(s))), nil
}

// secrets are the values of the signal's headers, which a collector may echo when it refuses them.
func (s signal) secrets() (secrets []string, err error) {
	name, headers := s.variable("HEADERS")
	if headers == "" {
		return nil, nil
	}
	for i, header := range strings.Split(headers, ",") {
		key, value, found := strings.Cut(header, "=")
		value, err := url.PathUnescape(strings.TrimSpace(value))
		if !found || err != nil || strings.ContainsAny(strings.TrimSpace(key), ": ") {
			return nil, fmt.Errorf("entry %d of %s is not NAME=VALUE, with the value percent-encoded", i+1, name)
		}
		secrets = append(secrets, value, value[strings.LastIndex(value, " ")+1:]) // also without a scheme such as Bearer
	}
	secrets = slices.DeleteFunc(secrets, func(secret string) bool { return len(secret) < minSecret })
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	return secrets, nil
}
