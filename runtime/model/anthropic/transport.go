package anthropic

import (
	"context"
	"net/http"
	"net/url"
	"slices"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/agentlog/agentlog/internal/modelclient"
)

// sdkTransport is a [modelclient.Transport] that sends through Anthropic's SDK.
type sdkTransport struct {
	extra         []option.RequestOption // given to [SDK]
	baseURLChosen bool                   // by [BaseURL]
}

func (t sdkTransport) Preview(target modelclient.Target) *http.Request {
	return modelclient.Intercept(func(stop modelclient.Middleware) {
		client := sdk.NewClient(t.options(target, target.Base, option.WithMiddleware(stop), option.WithoutEnvironmentDefaults())...)
		_ = client.Post(context.Background(), target.Path, nil, nil) // stop makes this fail
	})
}

func (t sdkTransport) Connect(route modelclient.Route) modelclient.Send {
	// The SDK reads the environment's key and headers itself, and leaves the key out if an option brings another or
	// chooses a cloud. With no key it would find a profile on disk, and send that token to any host.
	first := []option.RequestOption{option.WithMiddleware(route.CheckResponse), option.WithHTTPClient(new(http.Client))}
	switch {
	case !route.MayUseEnvironment():
		first = append(first, option.WithoutEnvironmentDefaults())
	case route.Env.Key() == "":
		first = append(first, option.WithoutEnvironmentDefaults())
		for name := range route.Env.Headers { // a gateway may want these in place of a key
			first = append(first, option.WithHeader(name, route.Env.Headers.Get(name)))
		}
	}
	options := t.options(route.Target, route.SafeBase(), first...)
	client := sdk.NewClient(append(options, option.WithMiddleware(route.GuardCredentials), stayOnOrigin())...)
	return func(ctx context.Context, path string, body []byte) (response *http.Response, err error) {
		if body == nil {
			err = client.Get(ctx, path, nil, &response)
		} else {
			err = client.Post(ctx, path, body, &response)
		}
		return response, err
	}
}

// options returns the first options, followed by those for the base URL and the key. Later options win, so the
// environment is overridden by [SDK], and that by [BaseURL] and [APIKey].
func (t sdkTransport) options(target modelclient.Target, base *url.URL, first ...option.RequestOption) []option.RequestOption {
	options, endpoint := slices.Clone(first), modelclient.BaseOptions(base, option.WithBaseURL, option.WithQuery)
	if target.Env.BaseURL != "" {
		options = append(options, endpoint...)
	}
	options = append(options, t.extra...)
	if t.baseURLChosen {
		options = append(options, endpoint...)
	}
	if target.Key != "" {
		options = append(options, option.WithAPIKey(target.Key))
	}
	return append(options, option.WithMaxRetries(0), option.WithoutOpenTelemetry())
}
