package trace

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/internal/shell/internal/bash"
)

var transfers = map[string]utility{
	"curl": {
		valued: "A b C d e E F H m o r T u U w x X y Y z data data-ascii data-binary data-raw data-urlencode json form " +
			"form-string header cookie output output-dir upload-file request user user-agent referer max-time " +
			"connect-timeout retry proxy write-out url range resolve",
		reads:  "K config",
		uses:   "cacert key netrc-file",
		writes: "c D cookie-jar dump-header trace trace-ascii stderr",
		custom: curl,
	},
	"wget": {
		valued: "O P e t T w U A R l output-document directory-prefix header post-data user-agent tries timeout user password",
		reads:  "i input-file post-file body-file load-cookies", writes: "o a output-file append-output save-cookies",
		custom: wget,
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
		c.touch(write, "./"+bash.Unknown)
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
			name = bash.Unknown
		}
		c.touch(write, "./"+cmp.Or(name, "index.html"))
	}
}
