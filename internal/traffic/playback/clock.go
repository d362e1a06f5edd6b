package playback

import (
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	unixTime  = regexp.MustCompile(`^(\d{10})(?:\d{3}|\.\d+)?$`)
	timeOfDay = regexp.MustCompile(`(\d\d?):(\d\d)(?::(\d\d)(?:[.,]\d+)?)?(?: ?([AP])M)?`)
	onlyTime  = regexp.MustCompile(`^` + timeForm + `$`)
	utcOffset = regexp.MustCompile(`([+-]\d\d):?(\d\d)$`)
	// dateWords are the month's name and the numbers of a date.
	dateWords   = regexp.MustCompile(month + `|\d+`)
	dateLayouts = []string{"2006 1 2", "Jan 2 2006", "2 Jan 2006", "1 2 2006", "2 1 2006"}
)

// readsClock reports whether a date or a time is what the clock showed while a request was being put together. Unless
// anyZone is set, that must be in this machine's time zone, in UTC, or in a zone that the value gives.
func readsClock(value string, r *request, anyZone bool) bool {
	const startUp, zones = 10 * time.Minute, 14 * time.Hour
	from, to := r.since.Add(-startUp), r.at.Add(time.Second)
	if unix := unixTime.FindStringSubmatch(value); unix != nil {
		at := time.Unix(int64(number(unix[1])), 0)
		return !at.Before(from) && !at.After(to)
	}
	if anyZone {
		from, to = from.Add(-zones), to.Add(zones)
	}
	for _, zone := range []*time.Location{time.Local, time.UTC} {
		for start, length := range spansOf(value, r.at.In(zone)) {
			if start.Add(length).After(from) && !start.After(to) {
				return true
			}
		}
	}
	return false
}

// spansOf returns the start and the length of each span of time that a text may mean. What the text leaves out, such as
// the year or the zone, is taken from near.
func spansOf(value string, near time.Time) map[time.Time]time.Duration {
	zone, sinceMidnight, length := near.Location(), time.Duration(0), 24*time.Hour
	if clock := timeOfDay.FindStringSubmatch(value); clock != nil {
		hour := number(clock[1])
		if clock[4] != "" {
			hour = hour%12 + 12*strings.Index("AP", clock[4])
		}
		sinceMidnight, length = time.Duration(hour*3600+number(clock[2])*60+number(clock[3]))*time.Second, time.Minute
		if offset := utcOffset.FindStringSubmatch(value); offset != nil {
			zone = time.FixedZone("", number(offset[1])*3600+number(offset[1][:1]+offset[2])*60)
			value = strings.TrimSuffix(value, offset[0])
		}
		value = strings.Replace(value, clock[0], " ", 1)
	}
	words := dateWords.FindAllString(value, -1)
	for i, word := range words {
		if word[0] > '9' {
			words[i] = word[:3]
		}
	}
	switch len(words) {
	case 0:
		words = []string{near.In(zone).Format(dateLayouts[0])}
	case 2:
		words = append(words, strconv.Itoa(near.Year()))
	}
	spans := map[time.Time]time.Duration{}
	for _, layout := range dateLayouts {
		if day, err := time.Parse(layout, strings.Join(words, " ")); err == nil {
			spans[time.Date(day.Year(), day.Month(), day.Day(), 0, 0, int(sinceMidnight.Seconds()), 0, zone)] = length
		}
	}
	return spans
}

// number reads digits that a pattern has matched. It returns zero for none.
func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}
