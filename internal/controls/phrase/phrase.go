// Package phrase words amounts for the messages of the controls and the meter. Sessions store those messages, so a
// change here changes what the runtime decides.
package phrase

import (
	"strconv"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
)

// Count writes a number with its unit, which is given in the plural: "1 turn", "2 turns".
func Count[N int | int64](n N, units string) string {
	if n == 1 {
		return "1 " + strings.TrimSuffix(units, "s")
	}
	return strconv.FormatInt(int64(n), 10) + " " + units
}

// Dollars writes an amount of money with as many digits as it needs: "$0.045".
func Dollars(amount eventlog.Money) string {
	return "$" + strconv.FormatFloat(amount.USD(), 'f', -1, 64)
}

// RoundedDollars shows an amount to the cent, or to three significant digits if it is less than a dollar.
func RoundedDollars(amount eventlog.Money) string {
	if amount.USD() >= 1 || amount == 0 {
		return "$" + strings.TrimSuffix(strconv.FormatFloat(amount.USD(), 'f', 2, 64), ".00")
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(amount.USD(), 'g', 3, 64), 64) // It has just been formatted.
	return "$" + strconv.FormatFloat(rounded, 'f', -1, 64)
}
