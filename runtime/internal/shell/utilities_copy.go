package shell

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"
)

var copiers = map[string]utility{
	"cp": {valued: "t S target-directory suffix", more: func(c *call) { c.copy(read | c.treeIf("r R a recursive archive")) }},
	"mv": {valued: "t S target-directory suffix", more: func(c *call) { c.copy(read | write | tree) }},
	"ln": {valued: "t S target-directory suffix", more: ln},
	"install": {valued: "t S m o g target-directory suffix mode owner group", more: func(c *call) {
		if c.has("d directory") {
			c.touch(write, c.operands...)
		} else {
			c.copy(read)
		}
	}},
	"rsync": {
		valued: "e f B M rsh filter exclude include chmod chown port timeout bwlimit max-size min-size rsync-path",
		reads:  "exclude-from include-from files-from password-file", writes: "log-file", more: rsync,
	},
	"scp": {valued: "c i l o F J P S", more: func(c *call) { c.transfer(c.operands, read|c.treeIf("r"), c.treeIf("r")) }},
	"tar": {more: tar},
	"zip": {more: zip},
	"unzip": {valued: "d P x", more: func(c *call) {
		if c.touch(read, c.shift()); !c.has("l t p c v z Z") {
			c.touch(write|tree, cmp.Or(c.value("d"), "."))
		}
	}},
	"gzip gunzip":   compressor(".gz"),
	"bzip2 bunzip2": compressor(".bz2"),
	"xz unxz":       compressor(".xz"),
	"split": {valued: "a b C l n t bytes lines number suffix-length", more: func(c *call) {
		c.touch(read, c.shift())
		c.touch(write, cmp.Or(c.shift(), "x")+anyText)
	}},
}

// isFolder reports whether a name can only be a folder's.
func isFolder(name string) bool {
	base := path.Base(name)
	return strings.HasSuffix(name, "/") || base == "." || base == ".." || name == "~" || name == startDir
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
		c.arrive(names, target, sources&tree)
	}
}

// arrive writes the copies of files at a target, which may be a new name or a folder to put them in.
func (c *call) arrive(names []string, target string, recursive access) {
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
	c.arrive([]string{text}, link, 0)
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
		c.arrive(names, target, recursive)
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
		c.touch(how, placeholder)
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
		c.touch(how, placeholder)
	}
	c.touch(write, archive)
	unless("d delete", how)(c)
}

// compressor describes a program that replaces a file by one with the suffix, or the other way round.
func compressor(suffix string) utility {
	return utility{operands: read, recursive: "r recursive", valued: "S T suffix threads", more: func(c *call) {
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

var transfers = map[string]utility{
	"curl": {
		valued: "A b C d e E F H m o r T u U w x X y Y z data data-ascii data-binary data-raw data-urlencode json form " +
			"form-string header cookie output output-dir upload-file request user user-agent referer max-time " +
			"connect-timeout retry proxy write-out url range resolve",
		reads:  "K config cacert key netrc-file",
		writes: "c D cookie-jar dump-header trace trace-ascii stderr",
		more:   curl,
	},
	"wget": {
		valued: "O P e t T w U A R l output-document directory-prefix header post-data user-agent tries timeout user password",
		reads:  "i input-file post-file body-file load-cookies", writes: "o a output-file append-output save-cookies",
		more: wget,
	},
}

// curlFile matches the values in which curl takes a file: @file, name@file, name=@file and name=<file.
var curlFile = map[string]*regexp.Regexp{
	"d data data-ascii data-binary json H header w write-out": regexp.MustCompile(`^@(.+)`),
	"data-urlencode": regexp.MustCompile(`^[^=@]*@(.+)`),
	"F form":         regexp.MustCompile(`^[^=]*=[@<]"?([^;"]+)`),
	"b cookie":       regexp.MustCompile(`^([^=]+)$`),
	"T upload-file":  regexp.MustCompile(`(.+)`),
}

func curl(c *call) {
	for _, o := range c.options {
		for names, file := range curlFile { // at most one matches, so the order is fixed
			if match := file.FindStringSubmatch(o.value); match != nil && listed(names, o.name) {
				c.touch(read, match[1])
			}
		}
	}
	addresses := slices.Concat(c.operands, c.values("url"))
	for _, address := range addresses {
		if name, local := strings.CutPrefix(address, "file://"); local {
			c.touch(read, name)
		}
	}
	c.chdir(c.value("output-dir"))
	c.touch(write, c.values("o output")...)
	if c.has("J remote-header-name") {
		c.touch(write, "./"+placeholder)
	} else if c.has("O remote-name remote-name-all") {
		c.download(addresses)
	}
}

func wget(c *call) {
	if c.has("O output-document spider") {
		c.touch(write, c.value("O output-document"))
		return
	}
	c.chdir(c.value("P directory-prefix"))
	if c.has("r m p x i recursive mirror page-requisites input-file content-disposition") {
		c.touch(write|tree, ".")
	} else {
		c.download(c.operands)
	}
}

// download writes a file that is named after the last part of each address.
func (c *call) download(addresses []string) {
	for _, address := range addresses {
		address, _, _ = strings.Cut(unmark(address), "?")
		_, name, _ := strings.Cut(strings.Replace(address, "://", "", 1), "/")
		if name = name[strings.LastIndexByte(name, '/')+1:]; name == "" && isUnknown(address) {
			name = placeholder
		}
		c.touch(write, "./"+cmp.Or(name, "index.html"))
	}
}
