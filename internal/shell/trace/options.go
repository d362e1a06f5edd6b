package trace

import (
	"strings"

	"github.com/agentlog/agentlog/internal/shell/internal/bash"
)

type option struct {
	name, value string
	after       int // how many operands come before it
}

// arguments are a program's arguments, sorted into options and operands.
type arguments struct {
	options  []option
	operands []string
	// dashes is the number of operands before "--", or -1 if there is none.
	dashes int
}

// parse reads arguments as getopt does.
func (u utility) parse(args []string) arguments {
	parsed := arguments{dashes: -1}
	for len(args) > 0 {
		arg := args[0]
		args = args[1:]
		switch {
		case arg == "--":
			parsed.dashes = len(parsed.operands)
			parsed.operands = append(parsed.operands, args...)
			return parsed
		case bash.Word{Text: arg}.IsOption():
			options, more := u.optionsIn(arg)
			if more = min(more, len(args)); more > 0 {
				options[len(options)-1].value, args = args[more-1], args[more:]
			}
			for _, o := range options {
				o.after = len(parsed.operands)
				parsed.options = append(parsed.options, o)
			}
			if listed(u.last, options[len(options)-1].name) {
				parsed.operands = append(parsed.operands, args...)
				return parsed
			}
		case u.ordered:
			parsed.operands = append([]string{arg}, args...)
			return parsed
		default:
			parsed.operands = append(parsed.operands, arg)
		}
	}
	return parsed
}

// optionsIn returns the options in one argument, and how many more arguments the last of them takes.
func (u utility) optionsIn(arg string) (options []option, more int) {
	if arg[1] == '-' || u.oneDash {
		name, value, joined := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		if listed(u.pairs, name) {
			more = 2
		} else if u.takesValue(name) && !joined {
			more = 1
		}
		return []option{{name: name, value: value}}, more
	}
	for i := 1; i < len(arg); i++ {
		name, rest := arg[i:i+1], arg[i+1:]
		if u.takesValue(name) && rest == "" {
			more = 1
		}
		if u.takesValue(name) || listed(u.optional, name) {
			return append(options, option{name: name, value: rest}), more
		}
		options = append(options, option{name: name})
	}
	return options, 0
}

// values returns the values of all options with one of the names.
func (a arguments) values(names string) (values []string) {
	for _, o := range a.options {
		if listed(names, o.name) {
			values = append(values, o.value)
		}
	}
	return values
}

// value returns the value of the last option with one of the names.
func (a arguments) value(names string) string {
	if values := a.values(names); len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

func (a arguments) has(names string) bool { return a.values(names) != nil }

// shift removes the first operand and returns it.
func (a *arguments) shift() (first string) {
	if len(a.operands) > 0 {
		first, a.operands = a.operands[0], a.operands[1:]
		a.dashes--
	}
	return first
}

// operandsOr returns the operands, or fallback if there are none.
func (a arguments) operandsOr(fallback string) []string {
	if len(a.operands) == 0 {
		return []string{fallback}
	}
	return a.operands
}
