package search

import "math"

// Rate counts the answers to one request, and those among them in which the call came.
type Rate struct{ Came, Asked int }

// Share is zero if nothing was asked.
func (r Rate) Share() float64 { return float64(r.Came) / float64(max(r.Asked, 1)) }

// estimate is the share by Laplace's rule, which a few equal answers do not take to 0 or 1.
func (r Rate) estimate() float64 { return float64(r.Came+1) / float64(r.Asked+2) }

func (r *Rate) add(other Rate) { r.Came, r.Asked = r.Came+other.Came, r.Asked+other.Asked }

// Above reports whether one rate is higher than another beyond chance, at the 5% level.
func (r Rate) Above(other Rate) bool { return chance(r, other) < 0.05 }

// chance is how likely high would be this far above low if both had one true rate: Fisher's exact test, one-sided.
func chance(high, low Rate) (p float64) {
	came := high.Came + low.Came
	for k := high.Came; k <= min(came, high.Asked); k++ {
		p += math.Exp(logChoose(high.Asked, k) + logChoose(low.Asked, came-k) - logChoose(high.Asked+low.Asked, came))
	}
	return p
}

func logChoose(n, k int) float64 {
	logFactorial := func(n int) float64 {
		log, _ := math.Lgamma(float64(n + 1))
		return log
	}
	return logFactorial(n) - logFactorial(k) - logFactorial(n-k)
}
