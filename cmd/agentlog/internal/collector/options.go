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

// options are what the standard variables say about how to send a signal.
type options struct {
	json    bool // applies only to spans, as in the SDK
	gzip    bool
	timeout time.Duration // zero for none
	tls     *tls.Config   // nil unless a certificate is configured
}

// options reads the variables for all signals, and then the signal's own, which override them.
func (s signal) options() options {
	o := options{timeout: defaultTimeout}
	_, protocol := s.variable("PROTOCOL")
	o.json = protocol == "http/json"
	for _, prefix := range []string{variablePrefix, variablePrefix + string(s) + "_"} {
		readVariable(prefix+"COMPRESSION", o.setCompression)
		readMilliseconds(prefix+"TIMEOUT", 0, &o.timeout)
		readVariable(prefix+"CERTIFICATE", o.trust)
		readVariable(prefix+"CLIENT_CERTIFICATE", func(file string) error { return o.identify(file, getenv(prefix+"CLIENT_KEY")) })
	}
	return o
}

// readVariable applies a variable if it is set. As OpenTelemetry specifies, a value that cannot be used is reported and ignored.
func readVariable(name string, apply func(value string) error) {
	if value := getenv(name); value != "" {
		if err := apply(value); err != nil {
			log.Printf("%s is ignored: %v", name, err)
		}
	}
}

func readMilliseconds(name string, least int64, into *time.Duration) {
	readVariable(name, func(value string) error {
		n, err := strconv.ParseInt(value, 10, 64)
		if err != nil || n < least || n > math.MaxInt64/int64(time.Millisecond) {
			return fmt.Errorf("it is not a number of milliseconds, from %d up", least)
		}
		*into = time.Duration(n) * time.Millisecond
		return nil
	})
}

func (o *options) setCompression(name string) error {
	if !strings.EqualFold(name, "gzip") && !strings.EqualFold(name, "none") {
		return errors.New("it is neither gzip nor none")
	}
	o.gzip = strings.EqualFold(name, "gzip")
	return nil
}

// trust makes the certificates in a file the only ones that may vouch for the collector.
func (o *options) trust(file string) error {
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
func (o *options) identify(certificateFile, keyFile string) error {
	certificate, err := tls.LoadX509KeyPair(certificateFile, keyFile)
	if err != nil {
		return err
	}
	o.tls = cmp.Or(o.tls, new(tls.Config))
	o.tls.Certificates = []tls.Certificate{certificate}
	return nil
}
