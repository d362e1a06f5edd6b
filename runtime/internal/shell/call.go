package shell

import (
	"slices"
	"strings"
)

// utility describes what a program does with its arguments. A list of options holds their names without dashes,
// between spaces. An option that no list has takes no value.
type utility struct {
	valued string // options whose value is no file
	reads  string // options whose value is a file that is read
	writes string // options whose value is a file that is written
	chdir  string // options whose value is the folder that the program works in
	// optional lists short options whose value, if they have one, is joined to them, as in sed -i.bak.
	optional string
	// pairs lists options that take two values. The second is kept.
	pairs string
	// ordered is set if the options end at the first operand.
	ordered bool
	// last lists the options after which all arguments are operands, as after python -m NAME.
	last string
	// oneDash is set if -name is one option, and not a cluster of four.
	oneDash bool

	// operands says what is done to every operand, and recursive lists the options that extend it to whole trees.
	operands  access
	recursive string
	// filter is set if the program prints lines of its standard input, unless an option in rewrites is given.
	filter   bool
	rewrites string
	// more does whatever the fields above cannot say.
	more func(*call)
}

func listed(list, name string) bool {
	for one := range strings.FieldsSeq(list) {
		if one == name {
			return true
		}
	}
	return false
}

func (u utility) takesValue(name string) bool {
	return listed(u.valued, name) || listed(u.reads, name) || listed(u.writes, name) || listed(u.chdir, name)
}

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
		case word{text: arg}.isOption():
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

// call is one use of a utility.
type call struct {
	*tracer
	arguments
	frame frame
	args  []string // as they were given
	// output is what the call prints, as far as that is known.
	output string
}

// begin parses a call's arguments, and notes the files that its options name.
func (t *tracer) begin(u utility, args []string, f frame) *call {
	t.work -= len(args)
	c := &call{tracer: t, arguments: u.parse(args), frame: f, args: args, output: placeholder}
	for _, dir := range c.values(u.chdir) {
		c.chdir(dir)
	}
	c.touch(read, c.values(u.reads)...)
	c.touch(write, c.values(u.writes)...)
	return c
}

// use notes the files of a call, and returns its output.
func (t *tracer) use(u utility, args []string, f frame) string {
	c := t.begin(u, args, f)
	if u.operands != 0 {
		c.touch(u.operands|c.treeIf(u.recursive), c.operands...)
	}
	if u.more != nil {
		u.more(c)
	}
	readsFiles := u.operands != write && slices.ContainsFunc(c.operands, func(name string) bool { return name != "-" })
	if u.filter && !readsFiles && !c.has(u.rewrites) && f.input != "" {
		return f.input
	}
	return c.output
}

func (c *call) chdir(dir string) {
	c.work -= len(c.frame.state.dir()) + len(c.frame.state.vars)
	if dir != "" && !c.exhausted() {
		c.frame.state = c.frame.state.chdir(dir)
	}
}

// touch notes an access to files. The name "-" is standard input or output.
func (c *call) touch(how access, names ...string) {
	for _, name := range names {
		if name != "-" {
			c.record(c.frame.state.dir(), name, how)
		}
	}
}

func (c *call) treeIf(options string) access {
	if c.has(options) {
		return tree
	}
	return 0
}
