package pricing

import (
	"slices"
	"strconv"
	"strings"
)

// maxima are the longest replies of models, by the start of their undated names. The first match counts.
// Catwalk's default_max_tokens is not used, because for many models it is only a suggestion, well below the maximum.
var maxima = []struct {
	prefix string
	tokens int
}{
	{"claude-haiku-3-5", 8192}, {"claude-sonnet-3-5", 8192}, {"claude-sonnet-3-7", 64_000},
	{"claude-haiku-3", 4096}, {"claude-sonnet-3", 4096}, {"claude-opus-3", 4096},
	{"claude-opus-4-5", 64_000}, {"claude-opus-4-6", 128_000}, {"claude-opus-4-7", 128_000}, {"claude-opus-4-8", 128_000},
	{"claude-sonnet-4-6", 128_000}, {"claude-opus-4", 32_000}, {"claude-sonnet-4", 64_000}, {"claude-haiku-4", 64_000},
	{"claude-haiku-5", 128_000}, {"claude-sonnet-5", 128_000}, {"claude-opus-5", 128_000},
	{"claude-fable-5", 128_000}, {"claude-mythos-", 128_000},

	{"gpt-3.5-turbo", 4096}, {"gpt-4-turbo", 4096}, {"gpt-4o", 16_384}, {"gpt-4.1", 32_768},
	{"gpt-5.1-chat", 16_384}, {"gpt-5.2-chat", 16_384}, {"gpt-5.3-chat", 16_384}, {"gpt-5-pro", 272_000}, {"gpt-5", gptOutput},
	{"o1", 100_000}, {"o3", 100_000}, {"o4-mini", 100_000},

	{"gemini-2.5", 65_536}, {"gemini-3", 65_536},
}

// MaxOutput is the longest reply that a model can write, in tokens, or zero if that is not known.
// It takes the same spellings of a name as [LookUp].
func MaxOutput(model string) int {
	name := plainName(model)
	for _, family := range maxima {
		if strings.HasPrefix(name, family.prefix) {
			return family.tokens
		}
	}
	return 0
}

// plainName is a model's name without its route and its date.
func plainName(model string) string {
	if len(model) > maxName {
		return ""
	}
	name, _ := bareName(model)
	return undated(name)
}

// Claude describes the request parameters that one of Anthropic's models accepts.
type Claude struct {
	// Adaptive and Budget are the two forms of thinking. A model that takes neither cannot think.
	Adaptive, Budget bool
	// Efforts are the levels of output_config.effort that the model takes, from the lowest up.
	Efforts []string
	// Sampling is set if the model takes temperature or top_p, and BothSamplings if it takes the two together.
	Sampling, BothSamplings bool
	// ForcedTool is set if the model can be made to call a tool.
	ForcedTool bool
}

// ClaudeEfforts are all the levels of effort in Anthropic's API, from the lowest up.
var ClaudeEfforts = []string{"low", "medium", "high", "xhigh", "max"}

// ClaudeOf works out what a Claude model accepts from the version in its name. A release that is newer than this table
// is assumed to be like the latest. It returns nil for any other name.
func ClaudeOf(model string) *Claude {
	family, version := claudeVersion(plainName(model))
	if version == 0 {
		return nil
	}
	c := &Claude{
		Adaptive: version >= 46, Budget: version >= 37 && version <= 46,
		Sampling: version <= 46, BothSamplings: version <= 40,
		ForcedTool: version <= 50 || family == "haiku",
	}
	switch {
	case version >= 47:
		c.Efforts = ClaudeEfforts
	case version == 46:
		c.Efforts = []string{"low", "medium", "high", "max"}
	case version == 45 && family == "opus":
		c.Efforts = []string{"low", "medium", "high"}
	}
	return c
}

// BindsThinking reports whether a model may refuse thinking once the prompt, the tools or the messages before it have changed.
// Claude does from 5.1 on, and any model whose name tells no version is taken to.
func BindsThinking(model string) bool {
	_, version := claudeVersion(plainName(model))
	return version == 0 || version > 50
}

// claudeVersion gives the version in tenths, such as 45 for claude-haiku-4-5, or zero if the name has none.
func claudeVersion(name string) (family string, tenths int) {
	if name == "claude-mythos-preview" {
		return "mythos", 47
	}
	match := spellings().claude.FindStringSubmatch(name)
	if match == nil || !slices.Contains([]string{"haiku", "sonnet", "opus", "fable", "mythos"}, match[1]) {
		return "", 0
	}
	major, _ := strconv.Atoi(match[2]) // the pattern takes only digits
	minor, _ := strconv.Atoi(match[3]) // and this one may be absent
	return match[1], 10*major + minor
}

// FixedSampling reports whether one of OpenAI's models refuses temperature and top_p at a level of effort, which is empty
// for its default. Its reasoning models do, except that those from GPT-5.1 on take them while they do not reason.
func FixedSampling(model, effort string) bool {
	name := plainName(model)
	switch family, _, _ := strings.Cut(name, "-"); {
	case strings.Contains(name, "-chat"):
		return false
	case family == "o1", family == "o3", family == "o4", name == "gpt-5", strings.HasPrefix(name, "gpt-5-"):
		return true
	}
	return strings.HasPrefix(name, "gpt-5.") && effort != "" && effort != "none"
}

// RefusesStop reports whether one of OpenAI's models refuses stop sequences. Its reasoning models do, from o3 on.
func RefusesStop(model string) bool {
	return FixedSampling(model, "high") && !strings.HasPrefix(plainName(model), "o1")
}
