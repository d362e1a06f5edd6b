package history

import (
	"cmp"
	"errors"
	"regexp"
	"strconv"
	"strings"

	"github.com/agentlog/agentlog/runtime"
)

var (
	tooManyItems = regexp.MustCompile(`(?i)(too many|number of|(at most|up to|maximum of|passed) \d+) (input )?(image|PDF page)|` +
		`image.count|too much media`)
	cannotSee = regexp.MustCompile(`(?i)((not|n't|found that) support|unknown variant|required for) .?(image input|images|image_url|vision)|` +
		`(image input|image_url|images) (is|are) (not|only) supported|not a multimodal model|text-only|at most 0 image`)
	number = regexp.MustCompile(`\b\d{1,4}\b`)
)

// lowered returns the limits to try after a request with so many items has failed. It reports false unless the server
// has refused those items. Servers word a limit in many ways, so it is taken to be the largest number named that is
// below what was sent, or else half of that.
func (l limits) lowered(err error, sent int) (_ limits, ok bool) {
	refusal, ok := errors.AsType[*runtime.ModelError](err)
	if !ok || refusal.Begun || sent == 0 {
		return l, false
	}
	status, words, _ := strings.Cut(refusal.Error(), ": ")
	words, _, _ = strings.Cut(words, " (request ")
	switch {
	case status == "HTTP 429": // a limit for each minute, which passes
		return l, false
	case cannotSee.MatchString(words) && !l.noImages:
		l.noImages = true
		return l, true
	case !tooManyItems.MatchString(words) || sent == 1:
		return l, false
	}
	named := 0
	for _, digits := range number.FindAllString(words, -1) {
		if n, _ := strconv.Atoi(digits); n < sent {
			named = max(named, n)
		}
	}
	l.items = cmp.Or(named, sent/2)
	return l, true
}
