package model_test

import (
	"cmp"
	"net/http"
	"testing"
	"time"

	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	openaioption "github.com/openai/openai-go/v3/option"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/modelclient"
	"github.com/agentlog/agentlog/internal/tuning"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/model/anthropic"
	"github.com/agentlog/agentlog/runtime/model/openai"
)

// withoutSDK chooses what [api.model] makes: the command's client, or else a public adapter. Only eachClient sets it. It can
// be a global because these tests change the environment, and so never run in parallel.
var withoutSDK bool

// eachClient runs a test with the public adapters, and again with the client that has no SDK.
func eachClient(t *testing.T, test func(*testing.T)) {
	t.Run("sdk", test)
	withoutSDK = true
	defer func() { withoutSDK = false }()
	t.Run("http", test)
}

// eachAPI runs a test for every API, with both clients.
func eachAPI(t *testing.T, test func(*testing.T, api)) {
	eachClient(t, func(t *testing.T) {
		for _, a := range apis {
			t.Run(string(a), func(t *testing.T) { test(t, a) })
		}
	})
}

// setup describes a model. Its zero fields are left to the defaults.
type setup struct {
	name, url, key            string
	effort, toolChoice        string
	maxTokens, thinkingBudget int
	temperature, topP         *float64
	idle                      time.Duration
	transport                 http.RoundTripper
}

type model interface {
	runtime.Model
	Secrets() []string
}

// model makes a model with the client that is under test.
func (a api) model(s setup) model {
	s.name = cmp.Or(s.name, "scripted")
	if withoutSDK {
		return a.httpModel(s)
	}
	return a.sdkModel(s)
}

func (a api) httpModel(s setup) model {
	config := modelclient.Config{
		BaseURL: s.url, Key: s.key, IdleTimeout: s.idle,
		Settings: eventlog.Settings{Effort: s.effort, MaxTokens: s.maxTokens, ThinkingBudget: s.thinkingBudget, ToolChoice: tuning.Choice(s.toolChoice)},
	}
	if s.temperature != nil {
		config.Settings.Temperature = eventlog.DecimalOf(*s.temperature)
	}
	if s.topP != nil {
		config.Settings.TopP = eventlog.DecimalOf(*s.topP)
	}
	if s.transport != nil {
		config.Transport = modelclient.HTTP{RoundTripper: s.transport}
	}
	switch a {
	case messages:
		return modelclient.Anthropic(s.name, config)
	case chat:
		return modelclient.Chat(s.name, config)
	}
	return modelclient.Responses(s.name, config)
}

func (a api) sdkModel(s setup) model {
	switch a {
	case messages:
		return anthropic.New(s.name, s.anthropicOptions()...)
	case chat:
		return openai.Chat(s.name, s.openaiOptions()...)
	}
	return openai.Responses(s.name, s.openaiOptions()...)
}

func (s setup) anthropicOptions() []anthropic.Option {
	options := []anthropic.Option{
		anthropic.BaseURL(s.url), anthropic.APIKey(s.key), anthropic.IdleTimeout(s.idle),
		anthropic.Effort(s.effort), anthropic.MaxTokens(s.maxTokens), anthropic.ToolChoice(s.toolChoice), anthropic.ThinkingBudget(s.thinkingBudget),
	}
	if s.temperature != nil {
		options = append(options, anthropic.Temperature(*s.temperature))
	}
	if s.topP != nil {
		options = append(options, anthropic.TopP(*s.topP))
	}
	if s.transport != nil {
		options = append(options, anthropic.SDK(anthropicoption.WithHTTPClient(&http.Client{Transport: s.transport})))
	}
	return options
}

func (s setup) openaiOptions() []openai.Option {
	options := []openai.Option{
		openai.BaseURL(s.url), openai.APIKey(s.key), openai.IdleTimeout(s.idle),
		openai.Effort(s.effort), openai.MaxTokens(s.maxTokens), openai.ToolChoice(s.toolChoice),
	}
	if s.temperature != nil {
		options = append(options, openai.Temperature(*s.temperature))
	}
	if s.topP != nil {
		options = append(options, openai.TopP(*s.topP))
	}
	if s.transport != nil {
		options = append(options, openai.SDK(openaioption.WithHTTPClient(&http.Client{Transport: s.transport})))
	}
	return options
}
