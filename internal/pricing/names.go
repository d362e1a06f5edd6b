package pricing

import (
	"regexp"
	"strings"
	"sync"
)

// maxName is far longer than any spelling of a listed model, an Amazon resource name included.
const maxName = 300

// spellings are the ways in which providers and gateways write one model's name. They are compiled on first use, so a
// command that needs no price does not pay for them.
var spellings = sync.OnceValue(func() (s struct{ route, bedrock, snapshot, claude *regexp.Regexp }) {
	// Only routes to a model's maker are left out. A name such as ollama/gpt-4o is some other model.
	s.route = regexp.MustCompile(`^(?:(?:anthropic|openai|google|gemini|azure|azure_ai|bedrock|converse|vertex_ai|vertexai|` +
		`openrouter|litellm_proxy|models|publishers|(?:projects|locations)/[^/]+)[/:]|` +
		`arn:aws[a-z-]*:bedrock:[^/]*:(?:inference-profile|foundation-model)/)+`)
	s.bedrock = regexp.MustCompile(`^(?:(global|us|us-gov|eu|apac|au|jp|ca)\.)?anthropic\.(claude-.+?)(?:-v\d+(?::\d+)?)?$`)
	s.snapshot = regexp.MustCompile(`(?:-v\d)?[-@](?:20\d{6}|20\d\d-\d\d-\d\d|default)(-fast)?$`)
	s.claude = regexp.MustCompile(`^claude-(?:([a-z]+)-(\d+)(?:[-.](\d))?|(\d+)(?:[-.](\d))?-([a-z]+))(?:-latest)?(-fast)?$`)
	return s
})

// bareName leaves out what says how a model was reached. It reports whether that was through one of Bedrock's regions.
func bareName(model string) (name string, regional bool) {
	name = strings.TrimSuffix(strings.ToLower(model), "[1m]") // Claude Code's mark for the long window
	name = spellings().route.ReplaceAllString(name, "")
	if match := spellings().bedrock.FindStringSubmatch(name); match != nil {
		return match[2], match[1] != "global"
	}
	return name, false
}

// undated is the name of the model that a bare name is a snapshot of. Claude's family and version come in either order,
// with dots or dashes, so claude-4.5-haiku becomes claude-haiku-4-5.
func undated(name string) string {
	name = spellings().snapshot.ReplaceAllString(name, "$1")
	match := spellings().claude.FindStringSubmatch(name)
	if match == nil {
		return name
	}
	family, major, minor, fast := match[1]+match[6], match[2]+match[4], match[3]+match[5], match[7]
	if minor == "" || minor == "0" {
		return "claude-" + family + "-" + major + fast
	}
	return "claude-" + family + "-" + major + "-" + minor + fast
}
