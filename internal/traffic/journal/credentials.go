package journal

import (
	"regexp"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/credential"
	"github.com/agentlog/agentlog/internal/jsonscan"
)

// A request may have credentials in its own fields, such as the token for an MCP server. Those fields are masked by their
// place, whatever they hold, so that a request with another key is stored and played back as the same request. Their
// values also become secrets, in case a reply or an error repeats them.

// contentFields hold messages, schemas and other data of the program's, in which a field named "token" is ordinary.
var contentFields = []string{
	"messages", "input", "system", "instructions", "prompt", "prediction", "content", "choices", "output",
	"description", "input_schema", "output_schema", "input_examples", "schema", "json_schema", "guided_json", "response_format", "filters",
}

var (
	// credentialField is narrower than [credential.IsName], which would take prompt_cache_key and return_token_budget for
	// credentials.
	credentialField = regexp.MustCompile(`(?i)(token|secrets?|password|passphrase|credentials?|auth|authorization|authentication|jwt|cookie|headers|` +
		`(api|access|private|secret|subscription|license|master|auth|client|encryption)[_-]?keys?)$`)
	// modelToken matches the settings that name a token of the model's vocabulary.
	modelToken = regexp.MustCompile(`^(bos|eos|pad|unk|stop)_token`)

	passwordInURL  = regexp.MustCompile(`(://[^\s:/?#@]*:)[^\s/?#]*@`)
	parameterInURL = regexp.MustCompile(`[?&][\w.-]+=[^&#\s]*`)
)

// ofMember returns the kind of a member of an object that has the kind k.
func (k textKind) ofMember(object jsonscan.Value, name string) textKind {
	switch {
	case k != settingText:
		return k
	case slices.Contains(contentFields, name), name == "parameters" && object.Has("name"): // A function's parameters are a schema.
		return ordinaryText
	case credentialField.MatchString(name) && !modelToken.MatchString(name):
		return credentialText
	}
	return settingText
}

// maskURL masks the password of a URL, and the parameters that are named as credentials.
func maskURL(text string) string {
	if !strings.Contains(text, "://") {
		return text
	}
	text = passwordInURL.ReplaceAllString(text, "${1}"+eventlog.Masked+"@")
	if strings.Contains(text, "="+eventlog.Masked) { // It has been masked before.
		return text
	}
	return parameterInURL.ReplaceAllStringFunc(text, func(parameter string) string {
		if name, _, _ := strings.Cut(parameter, "="); credential.MayBeName(name) {
			return name + "=" + eventlog.Masked
		}
		return parameter
	})
}

// credentialsIn returns the credentials in the own fields of a request.
func credentialsIn(request jsonscan.Value) []string {
	found := appendCredentials(nil, request, "", settingText)
	if input := request.Member("input"); input.Kind() == '[' {
		for item := range input.Elements() { // The Responses API also takes tools among the messages.
			found = appendCredentials(found, item.Member("tools"), "tools", settingText)
		}
	}
	return found
}

func appendCredentials(found []string, v jsonscan.Value, name string, kind textKind) []string {
	switch {
	case kind == ordinaryText:
	case v.Kind() == '{':
		for inner, member := range v.Members() {
			found = appendCredentials(found, member, string(inner), kind.ofMember(v, string(inner)))
		}
	case v.Kind() == '[':
		for element := range v.Elements() {
			found = appendCredentials(found, element, name, kind)
		}
	case v.Kind() == '"':
		switch text := v.Text(); {
		case strings.Contains(text, eventlog.Masked):
		// A header such as Accept is masked in its place, but its value must not be masked in a message.
		case kind == credentialText && (name == "value" || credential.MayBeName(name) || credential.IsName(name)):
			found = append(found, credential.InEnvironment([]string{"KEY=" + text[strings.LastIndexByte(text, ' ')+1:]})...)
		case kind == credentialText, strings.Contains(text, "://"), name == "connection_string":
			found = append(found, credential.InText(text)...)
		}
	}
	return found
}
