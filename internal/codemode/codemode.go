// Package codemode finds the tool calls in a script of Codex's code mode, without running it.
//
// In that mode the model writes JavaScript, which calls the other tools as in tools.exec_command({cmd: "ls"}).
package codemode

import (
	"regexp"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/tdewolff/parse/v2"
	"github.com/tdewolff/parse/v2/js"
)

// These bound the size of a script, the number of calls that are taken from it, and the total text of its constants.
const maxSource, maxCalls, maxText = 1 << 20, 256, 8 << 20

// Script is what can be read of a script.
type Script struct {
	// Calls has each call once, with those of its arguments that are written as literals.
	// A call whose command or patch is computed is left out.
	Calls []Call
	// Hidden is set if the script may do anything that Calls does not show.
	Hidden bool
}

// Call is a call that a script may make.
type Call struct {
	Tool string
	// Args is a JSON object. The argument of a tool that takes text, such as a patch, is named input.
	Args string
}

// Read reads the script in a tool call. It reports false if the call is not a script's.
func Read(tool, args string) (script Script, ok bool) {
	if tool != "exec" && tool != "js_repl" {
		return script, false
	}
	var call struct {
		Input *string `json:"input"`
	}
	if json.Unmarshal([]byte(args), &call, json.RejectUnknownMembers(true), lenient) != nil || call.Input == nil {
		return script, false
	}
	if tool == "js_repl" || len(*call.Input) > maxSource { // js_repl is Node, which needs no tool to start a program
		return Script{Hidden: true}, true
	}
	tree, err := js.Parse(parse.NewInputString(*call.Input), js.Options{})
	if err != nil {
		return Script{Hidden: true}, true
	}
	r := &reader{variables: map[*js.Var]variable{}, left: maxText}
	js.Walk(visitor(r.declare), tree)
	js.Walk(visitor(r.visit), tree)
	return r.Script, true
}

// visitor is called for each node, and reports whether to go into it.
type visitor func(js.INode) bool

func (v visitor) Enter(node js.INode) js.IVisitor {
	if v(node) {
		return v
	}
	return nil
}

func (visitor) Exit(js.INode) {}

type reader struct {
	Script
	variables map[*js.Var]variable
	left      int // how much of maxText is left
}

// safeGlobals are Codex's helpers, and the parts of JavaScript that give no way to the tools.
var safeGlobals = []string{
	"ALL_TOOLS", "audio", "clearTimeout", "exit", "generatedImage", "image", "load", "notify", "setTimeout", "store", "text", "yield_control",
	"Array", "Boolean", "Date", "Error", "Infinity", "JSON", "Map", "Math", "NaN", "Number", "Object", "Promise", "RegExp", "Set", "String",
	"console", "decodeURIComponent", "encodeURIComponent", "isFinite", "isNaN", "parseFloat", "parseInt", "undefined",
}

// reflective matches the properties that lead to Function, which turns text into code, or that change what objects
// hold.
var reflective = regexp.MustCompile(`^["']?(constructor|prototype|__\w+__|[gs]etPrototypeOf|getOwnProperty\w+|definePropert\w+)["']?$|\\u`)

// visit collects the calls, and looks for any other way in which the script might reach the tools.
func (r *reader) visit(node js.INode) bool {
	switch n := node.(type) {
	case *js.CallExpr:
		if tool, ok := toolOf(n.X); ok {
			r.addCall(tool, n.Args.List)
			js.Walk(visitor(r.visit), &n.Args)
			return false
		}
	case *js.Var:
		r.hideIf(string(n.Data) == "tools" || declared(n).Decl == js.NoDecl && !slices.Contains(safeGlobals, string(n.Data)))
	case *js.DotExpr:
		r.hideIf(reflective.MatchString(n.Y.String()))
	case *js.PropertyName:
		r.hideIf(n.Computed != nil || reflective.Match(n.Literal.Data))
	case *js.IndexExpr:
		r.hideIf(!r.isPlainKey(n.Y))
	case *js.LiteralExpr:
		r.hideIf(n.TokenType == js.ImportToken || n.TokenType == js.ThisToken)
	case *js.ImportStmt, *js.ExportStmt, *js.WithStmt, *js.ClassDecl:
		r.Hidden = true
	}
	return true
}

func (r *reader) hideIf(hidden bool) { r.Hidden = r.Hidden || hidden }

// isPlainKey reports whether x[key] picks an item of a list, or a property that is spelled out and harmless.
func (r *reader) isPlainKey(key js.IExpr) bool {
	if v, ok := key.(*js.Var); ok {
		key = r.variables[declared(v)].initial
	}
	switch k := key.(type) {
	case *js.LiteralExpr:
		text, _ := literal(k).(string)
		return !reflective.MatchString(text)
	case *js.BinaryExpr:
		return k.Op == js.SubToken
	}
	return false
}

// toolOf returns the name in tools.name or tools["name"].
func toolOf(callee js.IExpr) (tool string, ok bool) {
	var object js.IExpr
	switch c := callee.(type) {
	case *js.DotExpr:
		object, tool = c.X, c.Y.String()
	case *js.IndexExpr:
		if key, isLiteral := c.Y.(*js.LiteralExpr); isLiteral {
			object = c.X
			tool, _ = literal(key).(string)
		}
	}
	v, ok := object.(*js.Var)
	return tool, ok && string(v.Data) == "tools" && tool != ""
}

// knownTools are the tools whose arguments show all that they do. That holds for write_stdin only if it types no text.
var knownTools = []string{"apply_patch", "exec_command", "shell", "shell_command", "update_plan", "view_image", "write_stdin"}

func (r *reader) addCall(tool string, list []js.Arg) {
	args, wasHidden := map[string]any{}, r.Hidden
	r.Hidden = false
	if len(list) > 0 {
		switch value := r.value(list[0].Value, 0).(type) {
		case string:
			args["input"] = value
			r.hideIf(tool != "apply_patch")
		case map[string]any:
			args = value
		default:
			r.Hidden = true
		}
	}
	if r.Hidden && args["cmd"] == nil && args["command"] == nil && args["input"] == nil {
		return // what is left of the arguments would only mislead a rule
	}
	r.hideIf(wasHidden || !slices.Contains(knownTools, tool) || len(list) != 1 || list[0].Rest)
	text, err := json.Marshal(args, json.Deterministic(true), lenient)
	r.hideIf(TypesText(tool, string(text)))
	if call := (Call{tool, string(text)}); err != nil || len(r.Calls) == maxCalls {
		r.Hidden = true
	} else if !slices.Contains(r.Calls, call) {
		r.Calls = append(r.Calls, call)
	}
}
