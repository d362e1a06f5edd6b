package setup

import (
	"regexp"
	"strconv"
	"strings"
)

// tomlValues has the values of a TOML file that lie outside its arrays. A string is unquoted, and any other value is
// as it is spelled. The key is from [tomlKey].
//
// Only a few of Codex's settings are read, and none is written, so this does without a library. It does not check the file.
type tomlValues map[string]string

// tomlKey joins the parts of a dotted key.
func tomlKey(parts ...string) string { return "\x00" + strings.Join(parts, "\x00") }

// tomlToken matches a comment, one of the four kinds of string, a bare word or a sign.
var tomlToken = regexp.MustCompile(`#[^\n]*|(?s:"""(?:\\.|[^\\])*?"{3,5}|'''.*?'{3,5})|"(?:\\.|[^"\\\n])*"|'[^'\n]*'|[\w:+-]+|[\n=.,\[\]{}]`)

func parseTOML(text string) tomlValues {
	var (
		values  = tomlValues{}
		tables  = []string{""} // the header's key, and then those of the inline tables that are open
		key     string
		inValue bool
		arrays  int
	)
	for _, token := range tomlToken.FindAllString(text, -1) {
		switch {
		case token[0] == '#' || token == ".":
		case token == "[" && (inValue || arrays > 0):
			arrays++
		case arrays > 0:
			if token == "]" {
				arrays--
			}
		case token == "]" && key != "":
			tables, key = []string{key}, ""
		case token == "=":
			inValue = true
		case token == "{":
			tables, key, inValue = append(tables, tables[len(tables)-1]+key), "", false
		case token == "}":
			tables, key, inValue = tables[:max(len(tables)-1, 1)], "", false
		case token == "\n" || token == "," || token == "[" || token == "]":
			key, inValue = "", false
		case inValue:
			values[tables[len(tables)-1]+key] = unquoteTOML(token)
		default:
			key += tomlKey(unquoteTOML(token))
		}
	}
	return values
}

func unquoteTOML(token string) string {
	if text, err := strconv.Unquote(token); err == nil && token[0] == '"' {
		return text
	}
	return strings.Trim(token, "'")
}
