package trace

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/internal/pathtext"
	"github.com/agentlog/agentlog/internal/shell/internal/bash"
	"github.com/agentlog/agentlog/internal/shell/windows"
)

// cmdlet describes a command of PowerShell, and the command of cmd that shares a name with it.
type cmdlet struct {
	// positional names the parameters that arguments without a name fill, in order. The last takes all that remain.
	positional string
	// path says what is done to the value of -Path.
	path   access
	custom func(*call)
}

var cmdlets = map[string]cmdlet{
	"get-content":  {positional: "path", path: read},
	"get-filehash": {positional: "path", path: read},
	"import-csv":   {positional: "path delimiter", path: read},
	"format-hex":   {positional: "path", path: read},
	"select-string": {positional: "pattern path", custom: func(c *call) {
		c.touch(read, c.values("path")...)
	}},
	"set-content":       {positional: "path value", path: write},
	"add-content":       {positional: "path value", path: write},
	"out-file":          {positional: "path encoding", path: write},
	"export-csv":        {positional: "path delimiter", path: write},
	"tee-object":        {positional: "path", custom: func(c *call) { c.touch(write, c.values("path")...) }},
	"clear-content":     {positional: "path", path: write},
	"remove-item":       {positional: "path", path: remove},
	"invoke-webrequest": {positional: "uri", custom: webRequest},
	"invoke-restmethod": {positional: "uri", custom: webRequest},
	"copy-item":         {positional: "path", custom: func(c *call) { c.copyItems(read | c.treeIf(recurses)) }},
	"move-item":         {positional: "path", custom: func(c *call) { c.copyItems(read | write | tree) }},
	"rename-item": {positional: "path newname", path: read | write | tree, custom: func(c *call) {
		c.touch(write|tree, path.Dir(cmp.Or(c.value("path"), bash.Unknown))+"/"+path.Base(c.value("newname")))
	}},
	"new-item": {positional: "path", custom: func(c *call) {
		for _, name := range c.pathsOr(".") {
			c.touch(write, name+"/"+c.value("name"))
		}
	}},
	"get-childitem": {positional: "path filter", custom: childItems},
	"get-item":      {positional: "path", custom: func(c *call) { c.list(c.values("path")) }},
	"test-path":     {},
	"resolve-path":  {},
	"write-host":    {},
	"write-output":  {},
}

// fileAliases adds to [windows.CmdletFor] the names that matter only for files.
var fileAliases = map[string]string{
	"cat": "get-content", "type": "get-content", "cp": "copy-item", "xcopy": "copy-item", "mv": "move-item",
	"ac": "add-content", "clc": "clear-content", "sls": "select-string", "findstr": "select-string", "gci": "get-childitem",
	"ni": "new-item", "md": "new-item", "mkdir": "new-item", "ren": "rename-item", "rename": "rename-item", "rni": "rename-item",
}

// These are the parameters of those cmdlets: the ones with a value, and the switches that matter.
var (
	cmdletValued = strings.Fields("path literalpath lp filepath pspath destination newname name value pattern encoding " +
		"filter include exclude itemtype type totalcount tail head first last readcount delimiter context stream width " +
		"inputobject variable erroraction ea algorithm uri outfile infile method headers body contenttype")
	cmdletSwitches = []string{"recurse", "force", "raw", "whatif"}
	cmdSwitchWord  = regexp.MustCompile(`^(/[A-Za-z-]{1,2}(:[^/]*)?)+$`)
)

const recurses = "recurse s e"

// cmdletNamed finds the cmdlet that a command means. A name that Unix has too, such as cp, means one only in a Windows
// shell, or with a parameter such as -Destination.
func cmdletNamed(name string, args []string, inWindowsShell bool) (cmdlet, bool) {
	_, onUnix := utilityNamed(name)
	if onUnix || listed("ac ni rename ri", name) {
		inWindowsShell = inWindowsShell || name == "type" && slices.ContainsFunc(args, fileLike.MatchString) ||
			slices.ContainsFunc(args, func(arg string) bool {
				return listed("-path -literalpath -destination -recurse -totalcount", strings.ToLower(arg))
			})
		if !inWindowsShell {
			return cmdlet{}, false
		}
	}
	found, known := cmdlets[cmp.Or(windows.CmdletFor(name), fileAliases[name], name)]
	return found, known
}

// useCmdlet notes the files of a cmdlet. One that needs a path and is given none gets it from a pipe.
func (t *tracer) useCmdlet(cmd cmdlet, args []string, f frame) {
	c := &call{tracer: t, arguments: cmd.parse(args), frame: f}
	if c.has("whatif") {
		return
	}
	c.touch(cmd.path|c.treeIf(recurses), c.pathsOr(bash.Unknown)...)
	if cmd.path != 0 && !c.has("path") {
		c.touch(cmd.path|c.treeIf(recurses)|guessed, t.items...)
	}
	if cmd.custom != nil {
		cmd.custom(c)
	}
}

// pathsOr returns the values of -Path, or fallback if there are none.
func (c *call) pathsOr(fallback string) []string {
	return arguments{operands: c.values("path")}.operandsOr(fallback)
}

// list notes the files that a cmdlet passes down a pipe.
func (c *call) list(names []string) {
	c.items = nil
	for _, name := range names {
		c.work -= len(name) + len(c.frame.state.dir())
		c.items = append(c.items, locate(c.frame.state.dir(), name))
	}
}

func childItems(c *call) {
	below := "/" + mark(cmp.Or(c.value("filter include"), "*"))
	if c.has(recurses) {
		below = "/" + anyDepth + below
	}
	var names []string
	for _, name := range c.pathsOr(".") {
		if isLiteral(name) && !seemsFile(name) {
			name += below
		}
		if c.work -= len(name); !c.exhausted() {
			names = append(names, name)
		}
	}
	c.list(names)
}

// parse makes an option of every argument, under its parameter's full name.
func (cmd cmdlet) parse(args []string) (parsed arguments) {
	var unnamed []string
	for words := windows.SplitParameters(asWords(args)); len(words) > 0; words = words[1:] {
		name, isParameter := windows.ParameterName(words[0])
		switch arg := words[0].Text; {
		case cmdSwitchWord.MatchString(arg):
			for one := range strings.SplitSeq(strings.ToLower(arg[1:]), "/") {
				if parsed.options = append(parsed.options, option{name: one}); strings.HasPrefix(one, "c:") { // of findstr
					parsed.options = append(parsed.options, option{name: "pattern"})
				}
			}
		case !isParameter || !words[0].IsOption():
			unnamed = append(unnamed, pathtext.ForwardSlashes(arg))
		case name == "rf": // Unix's rm may be installed too
			parsed.options = append(parsed.options, option{name: "recurse"})
		case windows.Abbreviates(name, cmdletSwitches...):
			parsed.options = append(parsed.options, option{name: fullName(name, cmdletSwitches)})
		case windows.Abbreviates(name, cmdletValued...) && len(words) > 1:
			if name, words = fullName(name, cmdletValued), words[1:]; listed("literalpath lp filepath pspath", name) {
				name = "path"
			}
			parsed.options = append(parsed.options, option{name: name, value: pathtext.ForwardSlashes(words[0].Text)})
		}
	}
	positions := strings.Fields(cmd.positional)
	for len(unnamed) > 0 && len(positions) > 0 {
		if len(positions) == 1 || !parsed.has(positions[0]) {
			parsed.options, unnamed = append(parsed.options, option{name: positions[0], value: unnamed[0]}), unnamed[1:]
		}
		positions = positions[min(1, len(positions)-1):]
	}
	return parsed
}

// fullName returns the name that a parameter is, or is short for.
func fullName(name string, names []string) string {
	if i := slices.IndexFunc(names, func(full string) bool { return windows.Abbreviates(name, full) }); i >= 0 && !slices.Contains(names, name) {
		return names[i]
	}
	return name
}

func (c *call) copyItems(sources access) {
	names, target := c.pathsOr(bash.Unknown), c.value("destination")
	if last := len(names) - 1; target == "" && last > 0 {
		names, target = names[:last], names[last]
	}
	c.touch(sources, names...)
	c.writeCopies(names, cmp.Or(target, "."), sources&tree)
}

func webRequest(c *call) {
	c.touch(read, c.values("infile")...)
	c.touch(write, c.values("outfile")...)
}

// windowsFrame is the frame of the script that a Windows shell or launcher runs. Any other program's is left as it is.
func windowsFrame(name string, args []string, f frame) frame {
	if !listed("cmd powershell pwsh invoke-expression iex start-process saps start wsl", name) {
		return f
	}
	f.windows = name != "wsl"
	for i, arg := range args {
		if listed("-workingdirectory -wd --cd", strings.ToLower(arg)) && i+1 < len(args) {
			f.state = f.state.chdir(pathtext.ForwardSlashes(args[i+1]))
			break
		}
	}
	return f
}
