// Package when compiles and evaluates the CEL conditions of policy rules.
//
// A [Scope] supplies the variables for one call. Three groups of files add to what CEL does by itself: index*.go answers
// macros over calls without going through them all, memory*.go bounds what a condition may allocate, and file*.go
// compares a file under each of its names.
package when

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/ext"

	"github.com/agentlog/agentlog/internal/controls/files"
	"github.com/agentlog/agentlog/internal/lru"
)

const (
	// maxCost is in CEL's own units, so unlike a timeout it gives the same answer on replay.
	// It allows a scan of some hundred thousand calls, and a [lookup] among any number.
	maxCost = 10_000_000
	// maxErrorLen keeps a value that an error quotes from filling the log.
	maxErrorLen = 300
)

// Condition is a compiled expression. The nil Condition always holds.
type Condition struct {
	// Tools has the names and globs of tools that are written out in the expression.
	Tools []string

	program      cel.Program
	readsCalls   bool
	countsCalls  bool
	readsSession bool
	files        *fileUse
}

// ReadsCalls reports whether the condition needs every earlier call, and not only their counts.
func (c *Condition) ReadsCalls() bool { return c != nil && c.readsCalls }

// CountsCalls reports whether the condition uses called or count.
func (c *Condition) CountsCalls() bool { return c != nil && c.countsCalls }

// ReadsSession reports whether the condition reads more than the call and its files, so that its answer may change as
// the session goes on.
func (c *Condition) ReadsSession() bool { return c != nil && c.readsSession }

// A condition about a call has every variable but the answer. One about the end of a session has no call of its own.
var (
	environment    = sync.OnceValues(func() (*cel.Env, error) { return environmentWithout(isOfEnd) })
	endEnvironment = sync.OnceValues(func() (*cel.Env, error) { return environmentWithout(isOfCall) })
)

func environmentWithout(lacks func(variable string) bool) (*cel.Env, error) {
	options := []cel.EnvOption{
		cel.CrossTypeNumericComparisons(true),
		cel.OptionalTypes(cel.OptionalTypesVersion(2)),
		ext.Strings(ext.StringsVersion(4)),
		// After the libraries, which register their types with the provider that this one wraps.
		func(env *cel.Env) (*cel.Env, error) {
			return cel.CustomTypeProvider(provider{env.CELTypeProvider()})(env)
		},
	}
	for name, v := range variables {
		if !lacks(name) {
			options = append(options, cel.Variable(name, v.celType))
		}
	}
	return cel.NewEnv(slices.Concat(options, functions(), hasFileFunction(), orderedMacros())...)
}

// compiled keeps the latest conditions, since an amended policy has nearly all those of the policy before it.
var compiled = lru.New[string, *Condition](256)

// Compile checks an expression's syntax, names, types and regular expressions.
func Compile(expression string) (*Condition, error) {
	if c, known := compiled.Get(expression); known {
		return c, nil
	}
	c, err := compile(environment, expression)
	if err == nil {
		compiled.Add(expression, c)
	}
	return c, err
}

// CompileAtEnd is [Compile] for a condition about a finished session. That sees [Scope.Answer], and no call of its own.
func CompileAtEnd(expression string) (*Condition, error) { return compile(endEnvironment, expression) }

func compile(environment func() (*cel.Env, error), expression string) (*Condition, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	ast, issues := env.Parse(expression)
	if issues.Err() == nil {
		if err := checkShape(ast.NativeRep(), len(expression)); err != nil {
			return nil, err
		}
		ast, issues = env.Check(ast)
	}
	if issues.Err() != nil {
		return nil, describe(issues.Errors()[0])
	}
	if out := ast.OutputType(); !out.IsAssignableType(cel.BoolType) {
		return nil, fmt.Errorf("gives a %s; want true or false", out)
	}
	if err := checkLiterals(ast.NativeRep()); err != nil {
		return nil, err
	}
	use, tools := fileUseOf(ast.NativeRep()), toolsNamed(ast.NativeRep())
	lookups := planLookups(ast.NativeRep(), expression, use)
	program, err := env.Program(ast, cel.CostLimit(maxCost), cel.CustomDecoratorV2(lookups),
		cel.CustomDecoratorV2(mixNumbers), cel.CustomDecoratorV2(metering(ast.NativeRep())), cel.CustomDecoratorV2(use.decorate))
	if err != nil {
		return nil, err
	}
	c := &Condition{Tools: tools, files: use, program: program}
	for _, reference := range ast.NativeRep().ReferenceMap() {
		name := strings.TrimPrefix(reference.Name, ".")
		c.readsSession = c.readsSession || isOfSession(name)
		c.readsCalls = c.readsCalls || name == "calls"
		c.countsCalls = c.countsCalls || name == ranByTool
	}
	return c, nil
}

// describe words a mistake with its position. It explains a name that only the other kind of condition has.
func describe(issue *cel.Error) error {
	message := strings.TrimSuffix(issue.Message, " (in container '')")
	position, hint := fmt.Sprint("column ", issue.Location.Column()+1), ""
	if line := issue.Location.Line(); line > 1 {
		position = fmt.Sprintf("line %d, %s", line, position)
	}
	name, _, _ := strings.Cut(strings.TrimPrefix(message, "undeclared reference to '"), "'")
	switch {
	case isOfEnd(name):
		hint = "; only an expectation about a finished session sees the answer"
	case isOfCall(name):
		message, _, _ = strings.Cut(message, " (did you mean")
		hint = `; a finished session has no call of its own, so use called("NAME") or calls.exists(c, c.tool == "NAME")`
	}
	return fmt.Errorf("%s, at %s of the expression%s", message, position, hint)
}

// Holds evaluates the condition of a rule that holds a call back. If the call's files are not certain, it is enough that
// the condition may hold. The error is an [Unrecorded] if it needed what the session does not have.
func (c *Condition) Holds(scope *Scope) (bool, error) {
	if c == nil {
		return true, nil
	}
	holds, err := c.evaluate(scope)
	if holds || err != nil {
		return holds, err
	}
	if worst := c.worstCase(scope); worst != nil {
		return c.evaluate(worst)
	}
	return false, nil
}

// SurelyHolds is [Condition.Holds] for a rule that allows. The condition must hold however the call's files turn out.
func (c *Condition) SurelyHolds(scope *Scope) (bool, error) {
	if c == nil {
		return true, nil
	}
	holds, err := c.evaluate(scope)
	if !holds || c.files.any(scope, func(f files.File) bool { return f.Unknown }) {
		return false, err
	}
	if worst := c.worstCase(scope); worst != nil {
		return c.evaluate(worst)
	}
	return true, nil
}

func (c *Condition) evaluate(scope *Scope) (bool, error) {
	scope.memory = newMemory(scope)
	out, _, err := c.program.Eval(scope)
	if missing, ok := errors.AsType[Unrecorded](err); ok {
		return false, missing
	} else if err != nil {
		return false, fmt.Errorf("%.*s", maxErrorLen, err.Error())
	}
	holds, ok := out.(types.Bool)
	if !ok {
		return false, fmt.Errorf("it gives a %s, not true or false", out.Type().TypeName())
	}
	return bool(holds), nil
}
