package trace

import (
	"regexp"
	"strings"
)

var (
	// fileLike matches a name with a folder or an extension. It has no spaces, and is no address, version or package.
	fileLike = regexp.MustCompile(`^([A-Za-z]:)?[^\s:@=<>|,;()]*(/[^\s:@=<>|,;()]*|\.[A-Za-z][\w-]*)$`)
	// mentions matches the options whose value is not opened, by their usual names.
	mentions = regexp.MustCompile(`^-(m|-.*(exclude|ignore|skip|message|title|body|description|pattern|grep|search))$`)
)

// guess takes each argument of an unknown program that looks like a file for a read.
func (t *tracer) guess(argv []string, f frame) {
	for i, arg := range argv {
		if option, value, joined := strings.Cut(arg, "="); joined && !mentions.MatchString(option) {
			arg = value
		}
		if fileLike.MatchString(arg) && arg[0] != '-' && !strings.HasSuffix(arg, "...") && (i == 0 || !mentions.MatchString(argv[i-1])) {
			t.record(f.state.dir(), arg, read|guessed|indirect)
		}
	}
}
