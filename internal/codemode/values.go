package codemode

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tdewolff/parse/v2/js"
)

// maxDepth bounds how deeply a value may nest, and ends a cycle such as const a = a.
const maxDepth = 1000

var lenient = jsontext.AllowInvalidUTF8(true)

// variable is a variable that is declared with a value.
type variable struct {
	initial js.IExpr
	isConst bool
}

// declared returns the declaration that a use of a variable refers to.
func declared(v *js.Var) *js.Var {
	for v.Link != nil {
		v = v.Link
	}
	return v
}

func (r *reader) declare(node js.INode) bool {
	if declaration, ok := node.(*js.VarDecl); ok {
		for _, item := range declaration.List {
			if v, ok := item.Binding.(*js.Var); ok && item.Default != nil {
				r.variables[declared(v)] = variable{item.Default, declaration.TokenType == js.ConstToken}
			}
		}
	}
	return true
}

// value returns an expression as a JSON value. It returns nil, and marks the script as hidden, if the value is
// known only when the script runs.
func (r *reader) value(expr js.IExpr, depth int) (value any) {
	if r.left--; depth < maxDepth && r.left > 0 {
		value = r.evaluate(expr, depth+1)
	}
	if text, ok := value.(string); ok {
		r.left -= len(text)
	}
	r.hideIf(value == nil)
	return value
}

func (r *reader) evaluate(expr js.IExpr, depth int) any {
	switch e := expr.(type) {
	case *js.LiteralExpr:
		return literal(e)
	case *js.GroupExpr:
		return r.value(e.X, depth)
	case *js.TemplateExpr:
		return r.template(e, depth)
	case *js.ObjectExpr:
		return r.object(e, depth)
	case *js.ArrayExpr:
		items := make([]any, len(e.List))
		for i, item := range e.List {
			if items[i] = r.value(item.Value, depth); item.Spread || items[i] == nil {
				return nil
			}
		}
		return items
	case *js.BinaryExpr:
		left, isText := r.value(e.X, depth).(string)
		if right, ok := r.value(e.Y, depth).(string); ok && isText && e.Op == js.AddToken {
			return left + right
		}
	case *js.Var:
		v := r.variables[declared(e)]
		value := r.value(v.initial, depth)
		// Only a constant text is sure to stay as it is. Anything else must be used nowhere but here.
		const declarationAndUse = 2
		_, isText := value.(string)
		r.hideIf((!isText || !v.isConst) && declared(e).Uses != declarationAndUse)
		return value
	}
	return nil
}

// ignoredArguments have no bearing on what a call does, so they may be computed.
var ignoredArguments = []string{"justification", "max_output_tokens", "session_id", "timeout_ms", "yield_time_ms"}

// object leaves out the properties that are computed.
func (r *reader) object(e *js.ObjectExpr, depth int) map[string]any {
	object := map[string]any{}
	for _, property := range e.List {
		if property.Name == nil || property.Name.IsComputed() {
			r.Hidden = true
			continue
		}
		name, isQuoted := literal(&property.Name.Literal).(string)
		if !isQuoted {
			name = string(property.Name.Literal.Data)
		}
		wasHidden := r.Hidden
		if value := r.value(property.Value, depth); value != nil {
			object[name] = value
		}
		if slices.Contains(ignoredArguments, name) {
			r.Hidden = wasHidden
		}
	}
	return object
}

func (r *reader) template(e *js.TemplateExpr, depth int) any {
	cook := unescape
	if e.Tag != nil {
		tag, ok := e.Tag.(*js.DotExpr)
		if !ok || tag.Y.String() != "raw" {
			return nil
		}
		if object, ok := tag.X.(*js.Var); !ok || string(object.Data) != "String" || declared(object).Decl != js.NoDecl {
			return nil
		}
		cook = func(raw string) string { return raw }
	}
	var text strings.Builder
	write := func(part []byte, closer string) { // a part begins with ` or }
		text.WriteString(cook(lineEnds.Replace(strings.TrimSuffix(string(part[1:]), closer))))
	}
	for _, part := range e.List {
		inserted, ok := r.value(part.Expr, depth).(string)
		if !ok {
			return nil
		}
		write(part.Value, "${")
		text.WriteString(inserted)
	}
	write(e.Tail, "`")
	return text.String()
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// literal returns a text, a decimal number or a truth value, and nil for any other literal.
func literal(e *js.LiteralExpr) any {
	switch e.TokenType {
	case js.StringToken:
		return unescape(string(e.Data[1 : len(e.Data)-1]))
	case js.TrueToken, js.FalseToken:
		return e.TokenType == js.TrueToken
	case js.DecimalToken, js.IntegerToken:
		if number, err := strconv.ParseFloat(strings.ReplaceAll(string(e.Data), "_", ""), 64); err == nil {
			return number
		}
	}
	return nil
}

// escape takes a run of \uXXXX as one, since two of them may make one character.
var escape = regexp.MustCompile(`(?s)(?:\\u[[:xdigit:]]{4})+|\\(?:u\{[[:xdigit:]]+\}|x[[:xdigit:]]{2}|\r\n|.)`)

var escapes = map[string]string{
	"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f", "v": "\v", "0": "\x00",
	"\n": "", "\r": "", "\r\n": "", "\u2028": "", "\u2029": "",
}

// unescape reads the escapes of a JavaScript text. A module has no octal ones.
func unescape(text string) string {
	return escape.ReplaceAllStringFunc(text, func(sequence string) string {
		body := sequence[1:]
		if plain, ok := escapes[body]; ok {
			return plain
		} else if len(body) == 1 || body[0] != 'u' && body[0] != 'x' {
			return body
		}
		var units []uint16
		for digits := range strings.SplitSeq(body[1:], `\u`) {
			code, _ := strconv.ParseInt(strings.Trim(digits, "{}"), 16, 32) // one that is too large is replaced
			if code <= 0xFFFF {
				units = append(units, uint16(code))
			} else {
				units = utf16.AppendRune(units, rune(code))
			}
		}
		return string(utf16.Decode(units))
	})
}
