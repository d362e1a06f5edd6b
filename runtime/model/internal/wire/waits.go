package wire

import (
	"cmp"
	"net/http"
	"strconv"
	"time"
)

const maxRetryAfter = 24 * time.Hour

// wait is how long the provider asks to be left alone, or zero if it does not say.
func (f *failure) wait() time.Duration { return retryAfter(f.header) }

// retryAfter takes the first hint that is above zero: Azure sends zero milliseconds beside one second.
func retryAfter(header http.Header) time.Duration {
	hint := header.Get("Retry-After")
	if wait := cmp.Or(span(header.Get("Retry-After-Ms"), time.Millisecond), span(hint, time.Second)); wait > 0 {
		return wait
	}
	until, err := http.ParseTime(hint)
	if err != nil {
		return 0
	}
	now, err := http.ParseTime(header.Get("Date")) // the server's clock, in case ours differs
	if err != nil {
		now = time.Now()
	}
	return min(max(until.Sub(now), 0), maxRetryAfter)
}

func span(number string, unit time.Duration) time.Duration {
	if n, err := strconv.ParseFloat(number, 64); err == nil && n > 0 {
		return time.Duration(min(n*float64(unit), float64(maxRetryAfter)))
	}
	return 0
}
