package trace

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"
)

var copiers = map[string]utility{
	"cp": {valued: "t S target-directory suffix", custom: func(c *call) { c.copy(read | c.treeIf("r R a recursive archive")) }},
	"mv": {valued: "t S target-directory suffix", custom: func(c *call) { c.copy(read | write | tree) }},
	"ln": {valued: "t S target-directory suffix", custom: ln},
	"install": {valued: "t S m o g target-directory suffix mode owner group", custom: func(c *call) {
		if c.has("d directory") {
			c.touch(write, c.operands...)
		} else {
			c.copy(read)
		}
	}},
	"rsync": {
		valued: "e f B M rsh filter exclude include chmod chown port timeout bwlimit max-size min-size rsync-path",
		reads:  "exclude-from include-from files-from", uses: "password-file", writes: "log-file", custom: rsync,
	},
	"scp": {valued: "c i l o F J P S", custom: func(c *call) { c.transfer(c.operands, read|c.treeIf("r"), c.treeIf("r")) }},
	"tar": {custom: tar},
	"zip": {custom: zip},
	"unzip": {valued: "d P x", custom: func(c *call) {
		if c.touch(read, c.shift()); !c.has("l t p c v z Z") {
			c.touch(write|tree, cmp.Or(c.value("d"), "."))
		}
	}},
	"gzip gunzip":   compressor(".gz"),
	"bzip2 bunzip2": compressor(".bz2"),
	"xz unxz":       compressor(".xz"),
	"split": {valued: "a b C l n t bytes lines number suffix-length", custom: func(c *call) {
		c.touch(read, c.shift())
		c.touch(write, cmp.Or(c.shift(), "x")+anyText)
	}},
}

// copy follows the operands of cp and its like. A link or a move counts as a read, since it gives the content
// another name.
func (c *call) copy(sources access) {
	names, target := c.operands, c.value("t target-directory")
	if target != "" {
		target += "/"
	} else if last := len(names) - 1; last > 0 {
		names, target = names[:last], names[last]
	} else if len(names) == 1 && !isLiteral(names[0]) { // it may stand for both a source and a target
		c.touch(write|sources&tree, names[0])
	}
	c.touch(sources, names...)
	switch {
	case c.has("T no-target-directory"):
		c.touch(write|sources&tree, target)
	case c.has("parents"):
		for _, name := range names {
			c.touch(write|sources&tree, target+"/"+name)
		}
	default:
		c.writeCopies(names, target, sources&tree)
	}
}

// writeCopies writes the copies of files at a target, which may be a new name or a folder to put them in.
func (c *call) writeCopies(names []string, target string, recursive access) {
	if target == "" {
		return
	}
	for _, name := range names {
		inside := target + "/" + path.Base(name)
		if name == startDir || name == "~" || path.Base(name) == ".." {
			inside = target + "/" + anyText
		}
		if isFolder(target) || len(names) > 1 || strings.ContainsAny(name, anyText+anyChar) {
			c.touch(write|recursive, inside)
			continue
		}
		if c.touch(write|recursive, target); path.Ext(target) == "" {
			c.touch(write|recursive|guessed, inside)
		}
	}
}

func ln(c *call) {
	if len(c.operands) == 1 && !c.has("t target-directory") {
		c.operands = []string{c.operands[0], "."}
	}
	if len(c.operands) != 2 || !c.has("s symbolic") || c.has("r relative t target-directory") {
		c.copy(read)
		return
	}
	// A symbolic link's text is relative to the folder that holds the link.
	text, link := c.operands[0], c.operands[1]
	holder := link
	if !isFolder(link) {
		holder = path.Dir(link)
	}
	c.record(locate(c.frame.state.dir(), holder), text, read)
	c.writeCopies([]string{text}, link, 0)
}

var remote = regexp.MustCompile(`^[^/]{2,}:`)

// transfer follows the operands of scp and rsync, of which some may be on another host.
func (c *call) transfer(operands []string, sources, recursive access) {
	if len(operands) < 2 {
		return
	}
	names, target := slices.Clone(operands[:len(operands)-1]), operands[len(operands)-1]
	for i, name := range names {
		if names[i] = remote.ReplaceAllString(name, ""); names[i] == name {
			c.touch(sources, name)
		}
	}
	if !remote.MatchString(target) {
		c.writeCopies(names, target, recursive)
	}
}

func rsync(c *call) {
	if c.has("n dry-run list-only") {
		return
	}
	recursive := c.treeIf("r a recursive archive files-from")
	sources := read | recursive
	if c.has("remove-source-files") {
		sources |= write
	}
	operands := slices.Clone(c.operands)
	for i, name := range operands {
		if strings.HasSuffix(name, "/") {
			operands[i] += "." // what is in the folder is copied, and not the folder
		}
	}
	c.transfer(operands, sources, recursive)
}
