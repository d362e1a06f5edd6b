package wire

import (
	"cmp"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// maxWait bounds every wait. It also stands for a daily quota, whose end the provider does not give.
const maxWait = 24 * time.Hour

const amountPattern = `(\d+(?:\.\d+)?) ?(milliseconds?|ms|seconds?|secs?|s|minutes?|mins?|m|hours?|hrs?|h|days?|d)`

var (
	amount = regexp.MustCompile(amountPattern)
	// statedWait matches "try again in 1m30.5s", "retry after 20 seconds", "please wait 9 seconds" and Google's retryDelay.
	statedWait = regexp.MustCompile(
		`(?:(?:try again|retry) (?:in|after):? (?:about |~)?|please wait |retry_?delay\W+)((?:` + amountPattern + `(?:,? (?:and )?)?)+)\b`)
	googleDailyQuota = regexp.MustCompile(`quota_?id\W+\w*perday`)
	dailyLimit       = regexp.MustCompile(`per[- ]day|daily (?:\w+ )?(?:limit|quota)`)
)

// RetryAfter returns how long the provider asks us to wait before trying again, or zero if it does not say.
func (e *APIError) RetryAfter() time.Duration {
	text := strings.ToLower(e.message + " " + string(e.details))
	if googleDailyQuota.MatchString(text) { // its retryDelay is a few seconds, far too short for a daily quota
		return maxWait
	}
	wait := cmp.Or(waitInHeader(e.Header), waitInText(text))
	if wait > 0 || e.Status != http.StatusTooManyRequests && !e.hasName([]string{"429"}) {
		return wait
	}
	if wait = untilReset(e.Header); wait == 0 && dailyLimit.MatchString(text) {
		return maxWait
	}
	return wait
}

// waitInHeader returns the first Retry-After value that is above zero. Azure sends zero milliseconds beside one second.
func waitInHeader(header http.Header) time.Duration {
	hint := header.Get("Retry-After")
	if wait := cmp.Or(parseDuration(header.Get("Retry-After-Ms"), time.Millisecond), parseDuration(hint, time.Second)); wait > 0 {
		return wait
	}
	if at, err := http.ParseTime(hint); err == nil {
		return until(at, header)
	}
	return 0
}

// waitInText takes the longest wait that a text states, since Google rounds its retryDelay down from the one in its message.
func waitInText(text string) (wait time.Duration) {
	const maxStated = 8
	for _, match := range statedWait.FindAllStringSubmatch(text, maxStated) {
		wait = max(wait, sumOfAmounts(match[1]))
	}
	return wait
}

// sumOfAmounts reads "1m30.5s" and "1 minute 30 seconds" alike.
func sumOfAmounts(text string) (sum time.Duration) {
	const maxAmounts = 5
	for _, match := range amount.FindAllStringSubmatch(text, maxAmounts) {
		unit := map[byte]time.Duration{'s': time.Second, 'm': time.Minute, 'h': time.Hour, 'd': 24 * time.Hour}[match[2][0]]
		if match[2] == "ms" || strings.HasPrefix(match[2], "milli") {
			unit = time.Millisecond
		}
		sum += parseDuration(match[1], unit)
	}
	return min(sum, maxWait)
}

// untilReset returns the time until every exhausted rate limit has been reset. A response names the reset time of all
// limits, so those that have something remaining are ignored.
func untilReset(header http.Header) (wait time.Duration) {
	for name := range header {
		if !strings.Contains(name, "Ratelimit-") || !strings.Contains(name, "-Reset") {
			continue
		}
		if header.Get(strings.Replace(name, "-Reset", "-Remaining", 1)) == "0" {
			wait = max(wait, resetWait(header.Get(name), header))
		}
	}
	return wait
}

// resetWait reads Anthropic's time, OpenAI's duration, or a number: seconds to wait, or Unix time in seconds or milliseconds.
func resetWait(value string, header http.Header) time.Duration {
	if at, err := time.Parse(time.RFC3339, value); err == nil {
		return until(at, header)
	}
	switch n, _ := strconv.ParseInt(value, 10, 64); {
	case n > 1e12:
		return until(time.UnixMilli(n), header)
	case n > 1e9:
		return until(time.Unix(n, 0), header)
	}
	return cmp.Or(parseDuration(value, time.Second), sumOfAmounts(value))
}

// until returns the time left until at. It uses the server's clock, in case ours differs.
func until(at time.Time, header http.Header) time.Duration {
	now, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return min(max(at.Sub(now), 0), maxWait)
}

// parseDuration reads a positive number of units, capped at maxWait. It returns zero for anything else.
func parseDuration(number string, unit time.Duration) time.Duration {
	if n, err := strconv.ParseFloat(number, 64); err == nil && n > 0 {
		return time.Duration(min(n*float64(unit), float64(maxWait)))
	}
	return 0
}
