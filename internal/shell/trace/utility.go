package trace

import (
	"slices"
	"strings"

	"github.com/agentlog/agentlog/internal/shell/internal/bash"
)

// utility describes what a program does with its arguments. A list of options holds their names without dashes,
// between spaces. An option that no list has takes no value.
type utility struct {
	valued string // options whose value is no file
	reads  string // options whose value is a file that is read
	uses   string // options whose value is a file that is read, but only for the program's own use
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
	// custom does whatever the fields above cannot say.
	custom func(*call)
}

func listed(list, name string) bool {
	if !strings.Contains(list, name) { // This rules out most names, and far sooner.
		return false
	}
	for one := range strings.FieldsSeq(list) {
		if one == name {
			return true
		}
	}
	return false
}

func (u utility) takesValue(name string) bool {
	return listed(u.valued, name) || listed(u.reads, name) || listed(u.uses, name) || listed(u.writes, name) || listed(u.chdir, name)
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
	c := &call{tracer: t, arguments: u.parse(args), frame: f, args: args, output: bash.Unknown}
	for _, dir := range c.values(u.chdir) {
		c.chdir(dir)
	}
	c.touch(read, c.values(u.reads)...)
	c.touch(read|indirect, c.values(u.uses)...)
	c.touch(write, c.values(u.writes)...)
	return c
}

// use notes the files of a call, and returns its output.
func (t *tracer) use(u utility, args []string, f frame) string {
	c := t.begin(u, args, f)
	if u.operands != 0 {
		c.touch(u.operands|c.treeIf(u.recursive), c.operands...)
	}
	if u.custom != nil {
		u.custom(c)
	}
	readsFiles := u.operands&^removed != write && slices.ContainsFunc(c.operands, func(name string) bool { return name != "-" })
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
