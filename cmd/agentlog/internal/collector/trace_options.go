package collector

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log"
	"math"
	"os"
	"strconv"
	"strings"
	"time"
)

const defaultTimeout = 10 * time.Second

// traceOptions are what the standard variables say about how to send spans.
type traceOptions struct {
	json, gzip bool
	timeout    time.Duration // zero for none
	tls        *tls.Config   // nil unless a certificate is configured
}

// readTraceOptions reads the variables for all signals, and then those for traces, which override them. As OpenTelemetry
// specifies, a value that cannot be used is reported and ignored.
func readTraceOptions() traceOptions {
	options := traceOptions{timeout: defaultTimeout}
	_, protocol := traces.variable("PROTOCOL")
	options.json = protocol == "http/json"
	for _, prefix := range []string{variablePrefix, variablePrefix + string(traces) + "_"} {
		read := func(suffix string, apply func(value string) error) {
			if value := getenv(prefix + suffix); value != "" {
				if err := apply(value); err != nil {
					log.Printf("%s is ignored: %v", prefix+suffix, err)
				}
			}
		}
		read("COMPRESSION", options.setCompression)
		read("TIMEOUT", options.setTimeout)
		read("CERTIFICATE", options.trust)
		read("CLIENT_CERTIFICATE", func(file string) error { return options.identify(file, getenv(prefix+"CLIENT_KEY")) })
	}
	return options
}

func (o *traceOptions) setCompression(name string) error {
	if strings.EqualFold(name, "gzip") || strings.EqualFold(name, "none") { // the SDK ignores other names without a word
		o.gzip = strings.EqualFold(name, "gzip")
	}
	return nil
}

func (o *traceOptions) setTimeout(milliseconds string) error {
	n, err := strconv.ParseInt(milliseconds, 10, 64)
	if err != nil || n < 0 || n > math.MaxInt64/int64(time.Millisecond) {
		return errors.New("it is not a number of milliseconds")
	}
	o.timeout = time.Duration(n) * time.Millisecond
	return nil
}

// trust makes the certificates in a file the only ones that may vouch for the collector.
func (o *traceOptions) trust(file string) error {
	certificates, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(certificates) {
		return fmt.Errorf("%s holds no certificate", file)
	}
	o.tls = cmp.Or(o.tls, new(tls.Config))
	o.tls.RootCAs = pool
	return nil
}

// identify sets the certificate that is shown to the collector.
func (o *traceOptions) identify(certificateFile, keyFile string) error {
	certificate, err := tls.LoadX509KeyPair(certificateFile, keyFile)
	if err != nil {
		return err
	}
	o.tls = cmp.Or(o.tls, new(tls.Config))
	o.tls.Certificates = []tls.Certificate{certificate}
	return nil
}
