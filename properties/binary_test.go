package properties

import (
	"slices"
	"testing"
)

// Each of these libraries would add many megabytes to the command, and many seconds to its first build.
func TestTheCommandLinksNoModelSDKAndNoGRPC(t *testing.T) {
	heavy := []string{"github.com/anthropics", "github.com/openai", "google.golang.org/grpc"}
	all := packages()
	command := all[slices.IndexFunc(all, func(p listed) bool { return p.path() == "cmd/agentlog" })]
	for _, library := range heavy {
		if slices.ContainsFunc(command.Deps, func(path string) bool { return within(path, library) }) {
			t.Errorf("the command depends on %s", library)
		}
	}
}

// The command encodes its telemetry itself, and needs only OpenTelemetry's attributes, their names and the messages of OTLP.
func TestTheCommandLinksNoOpenTelemetrySDK(t *testing.T) {
	light := []string{"go.opentelemetry.io/otel/attribute", "go.opentelemetry.io/otel/semconv/v1.41.0", "go.opentelemetry.io/proto/slim"}
	all := packages()
	command := all[slices.IndexFunc(all, func(p listed) bool { return p.path() == "cmd/agentlog" })]
	for _, path := range command.Deps {
		if within(path, "go.opentelemetry.io") && !slices.ContainsFunc(light, func(library string) bool { return within(path, library) }) {
			t.Errorf("the command depends on %s", path)
		}
	}
}
