package trace

import (
	"path"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/internal/shell/internal/bash"
)

var tarOptions = utility{
	valued: "f C b H I N file directory exclude transform strip-components owner group mode mtime format use-compress-program",
	reads:  "T X files-from exclude-from",
}

func tar(c *call) {
	args := c.args
	if len(args) > 0 && !strings.HasPrefix(args[0], "-") { // in tar czf a.tgz, the values follow all the letters
		letters, rest := args[0], args[1:]
		args = nil
		for letter := range strings.SplitSeq(letters, "") {
			if args = append(args, "-"+letter); tarOptions.takesValue(letter) && len(rest) > 0 {
				args, rest = append(args, rest[0]), rest[1:]
			}
		}
		args = append(args, rest...)
	}
	c = c.begin(tarOptions, args, c.frame)
	packs := c.has("c r u A create append update concatenate")
	if packs || c.has("delete") {
		c.touch(write, c.value("f file"))
	} else {
		c.touch(read, c.value("f file"))
	}
	if !packs {
		for _, dir := range c.values("C directory") {
			c.chdir(dir)
		}
		if c.has("x extract get") && !c.has("O to-stdout") {
			if c.has("strip-components transform") {
				c.operands = nil
			}
			c.touch(write|tree, c.operandsOr(".")...)
		}
		return
	}
	how := read | tree
	if c.has("remove-files") {
		how |= write
	}
	if c.has("T files-from") {
		c.touch(how, bash.Unknown)
	}
	done := 0
	for _, o := range c.options {
		if listed("C directory", o.name) { // it applies to the names after it
			c.touch(how, c.operands[done:o.after]...)
			c.chdir(o.value)
			done = o.after
		}
	}
	c.touch(how, c.operands[done:]...)
}

func zip(c *call) {
	args := c.args
	if i := slices.IndexFunc(args, func(arg string) bool { return listed("-x -i --exclude --include", arg) }); i > 1 {
		args = args[:i] // all that follows are patterns
	}
	c = c.begin(utility{valued: "b n t P Z x i"}, args, c.frame)
	archive, how := c.shift(), read|c.treeIf("r R recurse-paths")
	if archive != "" && archive != "-" && path.Ext(archive) == "" && !isUnknown(archive) {
		archive += ".zip"
	}
	if c.has("m move") {
		how |= write
	}
	if c.has("@") {
		c.touch(how, bash.Unknown)
	}
	c.touch(write, archive)
	touchUnless("d delete", how)(c)
}

// compressor describes a program that replaces a file by one with the suffix, or the other way round.
func compressor(suffix string) utility {
	return utility{operands: read, recursive: "r recursive", valued: "S T suffix threads", custom: func(c *call) {
		if c.has("c l t stdout to-stdout list test") {
			return
		}
		for _, name := range c.operands {
			if !c.has("k keep") || c.has("r recursive") {
				c.touch(write|c.treeIf("r recursive"), name)
			}
			if plain, packed := strings.CutSuffix(name, suffix); packed {
				c.touch(write, plain)
			} else if name != "-" {
				c.touch(write, name+suffix)
			}
		}
	}}
}
