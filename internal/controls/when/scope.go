package when

import (
	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls/subject"
	"github.com/agentlog/agentlog/internal/controls/toolcall"
	"github.com/agentlog/agentlog/internal/fold"
)

// Unrecorded is the error for data that a condition or a control needs, and that the session has not recorded.
type Unrecorded string

func (u Unrecorded) Error() string { return string(u) }

// The data that a session may lack.
const (
	NoTimes Unrecorded = "times are not recorded"
	NoUsage Unrecorded = "token usage is not recorded for every turn"
)

// Usage adds up what a session is charged with, if all of it is known.
func Usage(charged eventlog.Charge) (sum eventlog.Usage, err error) {
	if charged.Unmetered > 0 {
		return sum, NoUsage
	}
	for _, used := range charged.Usage {
		sum = sum.Plus(used.Usage)
	}
	return sum, nil
}

// Scope supplies the variables of conditions for one call. Each is computed when it is first used.
type Scope struct {
	subject.Subject // whose rule it is

	Call    *fold.Call
	Message string // stands as the last user message
	// Starting is set when the call is judged again, just before it starts. Its Siblings then count as earlier calls.
	Starting bool
	Siblings []*fold.Call
	// Unseen calls come last in calls, to find out whether a condition depends on them. They are not counted.
	Unseen []*fold.Call
	// Effect is the tool's, which says whether it only reads the files that it is given.
	Effect eventlog.Effect
	// Cost prices the session's usage.
	Cost func(eventlog.Charge) (eventlog.Money, error)
	// Answer is the session's, for a condition from [CompileAtEnd].
	Answer string
	// CallsUnknown and ArgsUnknown, if set, are what a condition fails with once it needs the earlier calls, or anything
	// that comes from this call's arguments.
	CallsUnknown, ArgsUnknown Unrecorded

	values      []namedValue // of the variables that have been used, which are few
	files       callFiles
	commandOnce func() (toolcall.Command, error) // set once the command has been read
	memory      memory                           // of the condition that is being evaluated
}

type namedValue struct {
	name  string
	value ref.Val
}

// scopeName is how a function or a node finds the [Scope]. No expression can spell it.
const scopeName = "@scope"

// scopeValue is the value of scopeName.
type scopeValue struct {
	ref.Val
	scope *Scope
}

func scopeOf(frame *interpreter.ExecutionFrame) *Scope {
	value, _ := frame.ResolveName(scopeName)
	return value.(scopeValue).scope
}

// ranByTool is what called and count are expanded to read. No expression can spell its name.
const ranByTool = "@ran"

var variables = map[string]struct {
	celType *cel.Type
	value   func(*Scope) ref.Val
}{
	"tool":              {cel.StringType, func(s *Scope) ref.Val { return types.String(s.Call.Tool) }},
	"args":              {cel.DynType, (*Scope).args},
	"turn":              {cel.IntType, func(s *Scope) ref.Val { return types.Int(s.Turn(s.Call)) }},
	"usage":             {usageType.Type, func(s *Scope) ref.Val { return object[Scope]{usageType, s} }},
	"labels":            {cel.MapType(cel.StringType, cel.StringType), func(s *Scope) ref.Val { return native(s.Labels()) }},
	"now":               {cel.TimestampType, (*Scope).now},
	"command":           {cel.StringType, (*Scope).commandValue},
	pathsName:           {cel.ListType(cel.StringType), func(s *Scope) ref.Val { return s.fileValue(pathsName) }},
	readsName:           {cel.ListType(cel.StringType), func(s *Scope) ref.Val { return s.fileValue(readsName) }},
	directReadsName:     {cel.ListType(cel.StringType), func(s *Scope) ref.Val { return s.fileValue(directReadsName) }},
	writesName:          {cel.ListType(cel.StringType), func(s *Scope) ref.Val { return s.fileValue(writesName) }},
	removesName:         {cel.ListType(cel.StringType), func(s *Scope) ref.Val { return s.fileValue(removesName) }},
	scopeName:           {cel.DynType, func(s *Scope) ref.Val { return scopeValue{types.NullValue, s} }},
	"last_user_message": {cel.StringType, (*Scope).lastUserMessage},
	answerName:          {cel.StringType, (*Scope).answer},
	"calls":             {cel.ListType(callType.Type), (*Scope).calls},
	ranByTool:           {cel.MapType(cel.StringType, cel.IntType), (*Scope).ranByTool},
}

// isOfSession reports whether a name is a variable that depends on more than the call and the working folder.
func isOfSession(name string) bool {
	_, isVariable := variables[name]
	return isVariable && name != scopeName && !isOfCall(name)
}

// isOfCall reports whether a name is a variable that comes from the call that is being judged.
func isOfCall(name string) bool {
	return name == "tool" || name == "args" || name == "command" || isFileList(name)
}

const answerName = "answer"

// isOfEnd reports whether a name is a variable that only a finished session has.
func isOfEnd(name string) bool { return name == answerName }

// usualVariables is about how many variables the rules of one policy use.
const usualVariables = 5

// ResolveName implements interpreter.Activation.
func (s *Scope) ResolveName(name string) (any, bool) {
	if name == memoryName {
		return &s.memory, true
	}
	for _, known := range s.values {
		if known.name == name {
			return known.value, true
		}
	}
	variable, ok := variables[name]
	if !ok {
		return nil, false
	}
	value := variable.value(s)
	if s.values == nil {
		s.values = make([]namedValue, 0, usualVariables)
	}
	s.values = append(s.values, namedValue{name, value})
	return value, true
}

// Parent implements interpreter.Activation.
func (*Scope) Parent() interpreter.Activation { return nil }

func (s *Scope) now() ref.Val {
	if s.State.Now() == 0 {
		return types.WrapErr(NoTimes)
	}
	return types.Timestamp{Time: s.State.Now().Time()}
}
