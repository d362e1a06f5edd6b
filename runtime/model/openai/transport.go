package openai

import (
	"context"
	"net/http"
	"net/url"
	"os"
	"slices"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/agentlog/agentlog/internal/modelclient"
)

// sdkTransport is a [modelclient.Transport] that sends through OpenAI's SDK.
type sdkTransport struct {
	extra         []option.RequestOption // given to [SDK]
	baseURLChosen bool                   // by [BaseURL]
}

func (t sdkTransport) Preview(target modelclient.Target) *http.Request {
	return modelclient.Intercept(func(stop modelclient.Middleware) {
		client := sdk.NewClient(t.options(target, target.Base, option.WithMiddleware(stop))...)
		_ = client.Post(context.Background(), target.Path, nil, nil) // stop makes this fail
	})
}

func (t sdkTransport) Connect(route modelclient.Route) modelclient.Send {
	// The SDK reads the environment's key and headers itself, and has no option to stop that, so they are removed again.
	first := []option.RequestOption{option.WithMiddleware(route.CheckResponse)}
	if !route.MayUseEnvironment() {
		for name := range route.Env.Headers {
			first = append(first, option.WithHeaderDel(name))
		}
		first = append(first, option.WithAPIKey(""))
	}
	options := t.options(route.Target, route.SafeBase(), first...)
	client := sdk.NewClient(append(options, option.WithMiddleware(route.GuardCredentials))...)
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
	options := append(slices.Clone(first), option.WithAdminAPIKey("")) // with no other key, the SDK would send $OPENAI_ADMIN_KEY
	endpoint := modelclient.BaseOptions(base, option.WithBaseURL, option.WithQuery)
	if _, set := os.LookupEnv("OPENAI_BASE_URL"); set { // the SDK would take the variable as it is, even if it is empty
		options = append(options, endpoint...)
	}
	options = append(options, t.extra...)
	if t.baseURLChosen {
		options = append(options, endpoint...)
	}
	if target.Key != "" {
		options = append(options, option.WithAPIKey(target.Key))
	}
	return append(options, option.WithMaxRetries(0))
}
