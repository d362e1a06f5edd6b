package history

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
)

var (
	tooManyItems = regexp.MustCompile(`(?i)(too many|number of|(at most|up to|maximum of|passed) \d+) (input )?(image|PDF page)|` +
		`image.count|too much media`)
	cannotSee = regexp.MustCompile(`(?i)((not|n't|found that) support|unknown variant|required for) .?(image input|images|image_url|vision)|` +
		`(image input|image_url|images) (is|are) (not|only) supported|not a multimodal model|text-only|at most 0 image`)
	number = regexp.MustCompile(`\b\d{1,4}\b`)
)

// LowerLimits returns the limits to try next, given the text of the error with which a server refused the request. It
// reports false unless the refusal is about the request's media.
//
// Servers word their limit in many ways. It is taken to be the largest number in the text that is below the count of
// items sent, or else half of that count.
func (r Request) LowerLimits(refusal string) (_ Limits, ok bool) {
	l, sent := r.media.limits, r.media.items
	if sent == 0 {
		return l, false
	}
	status, words, _ := strings.Cut(refusal, ": ")
	words, _, _ = strings.Cut(words, " (request ")
	switch {
	case status == "HTTP 429": // a rate limit, which is temporary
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
