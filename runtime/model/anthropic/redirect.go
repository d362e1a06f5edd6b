package anthropic

import (
	"errors"
	"net/http"
	"reflect"

	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/agentlog/agentlog/internal/modelclient"
)

// stayOnOrigin is an SDK option that must go last. It keeps the HTTP client, ours or the user's, from following a
// redirect to another server. OpenAI's SDK does this by itself.
func stayOnOrigin() option.RequestOption { return clientGuardFor(option.WithMaxRetries(0).Apply) }

// clientGuardFor infers the type of the SDK's configuration from another option's Apply method, because the type is
// internal to the SDK and cannot be named here.
func clientGuardFor[Config any](func(*Config) error) clientGuard[Config] {
	return clientGuard[Config]{}
}

type clientGuard[Config any] struct{}

// Apply replaces the configuration's client with a copy, and leaves the user's own as it is.
func (clientGuard[Config]) Apply(config *Config) error {
	field := reflect.ValueOf(config).Elem().FieldByName("HTTPClient")
	if !field.IsValid() || field.Type() != reflect.TypeFor[*http.Client]() || field.IsNil() {
		return errors.New("this version of Anthropic's SDK has no HTTP client to keep from following redirects")
	}
	client := *field.Interface().(*http.Client)
	check := client.CheckRedirect
	client.CheckRedirect = func(next *http.Request, via []*http.Request) error {
		if err := modelclient.CheckAnthropicRedirect(next, via); err != nil || check == nil {
			return err
		}
		return check(next, via)
	}
	field.Set(reflect.ValueOf(&client))
	return nil
}
