package compare

import "math"

// fullRate is a pass rate of 1, in the integers that the tests add up. Most numbers of trials divide it. For the
// others, observed and chance differences are rounded alike, so the tests stay exact.
const fullRate = 120

// draw is a value that a task's difference takes by chance.
type draw struct {
	value  int
	chance float64
}

func difference(passedA, trialsA, passedB, trialsB int) int {
	return int(math.Round(float64(fullRate*(passedB*trialsA-passedA*trialsB)) / float64(trialsA*trialsB)))
}

// testOutcomes asks how often chance would give such a gain, which is the sum of the tasks' differences in pass rate.
//
// If A and B are alike, a task's two sides could as well be swapped, however its trials are correlated. A swap flips
// the sign of the task's difference. That argument fails if one side has more trials: one trial of an easy task mostly
// beats the mean of ten. In that case the gain must also stand out when each task's trials are shuffled between the
// sides.
func testOutcomes(pairs []Pair) (p float64, gain int, test Test) {
	differences, test := make([]int, len(pairs)), McNemar
	for i := range pairs {
		a, b := &pairs[i].A, &pairs[i].B
		differences[i] = difference(len(a.Passed), a.Judged(), len(b.Passed), b.Judged())
		gain += differences[i]
		if a.Judged() != b.Judged() {
			test = SignFlipAndShuffle
		} else if a.Judged() > 1 && test == McNemar {
			test = SignFlip
		}
	}
	p = signFlip(differences)
	if test == SignFlipAndShuffle {
		dealt := make([][]draw, len(pairs))
		for i := range pairs {
			dealt[i] = shuffles(&pairs[i].A, &pairs[i].B)
		}
		p = max(p, twoSided(dealt, gain))
	}
	return p, gain, test
}

func signFlip(differences []int) float64 {
	var flips [][]draw
	sum := 0
	for _, d := range differences {
		if d != 0 {
			flips, sum = append(flips, []draw{{d, 0.5}, {-d, 0.5}}), sum+d
		}
	}
	return twoSided(flips, sum)
}

// shuffles is the hypergeometric distribution of a task's difference.
func shuffles(a, b *Trials) (draws []draw) {
	passed, inA, inB := len(a.Passed)+len(b.Passed), a.Judged(), b.Judged()
	for k := max(0, passed-inB); k <= min(passed, inA); k++ {
		chance := math.Exp(logChoose(inA, k) + logChoose(inB, passed-k) - logChoose(inA+inB, passed))
		draws = append(draws, draw{difference(k, inA, passed-k, inB), chance})
	}
	return draws
}

func logChoose(n, k int) float64 {
	logFactorial := func(n int) float64 {
		log, _ := math.Lgamma(float64(n + 1))
		return log
	}
	return logFactorial(n) - logFactorial(k) - logFactorial(n-k)
}

// negligible chances are cut from both ends of a distribution, which keeps its width near the root of the number of tasks.
// They are added to the p-value, so that it is never too small.
const negligible = 1e-30

// twoSided returns twice the probability that one draw for each task adds up to sum, or to something further from zero
// on the same side.
func twoSided(tasks [][]draw, sum int) float64 {
	if sum == 0 {
		return 1
	}
	step := 0
	for _, draws := range tasks {
		for _, d := range draws {
			step = gcd(step, max(d.value, -d.value))
		}
	}
	if sum < 0 {
		step = -step // so that the tail is always the upper one
	}
	chances, lowest, tail := []float64{1}, 0, 0.0
	for _, draws := range tasks {
		chances, lowest = convolve(chances, lowest, draws, step)
		for ; chances[0] < negligible; lowest++ {
			tail, chances = tail+chances[0], chances[1:]
		}
		for last := len(chances) - 1; chances[last] < negligible; last-- {
			tail, chances = tail+chances[last], chances[:last]
		}
	}
	for i, chance := range chances {
		if lowest+i >= sum/step {
			tail += chance
		}
	}
	return min(2*tail, 1)
}

// convolve adds a draw to a sum, whose chances are those of lowest, lowest+1 and so on, counted in steps.
func convolve(chances []float64, lowest int, draws []draw, step int) ([]float64, int) {
	least, most := math.MaxInt, math.MinInt
	for _, d := range draws {
		least, most = min(least, d.value/step), max(most, d.value/step)
	}
	next := make([]float64, len(chances)+most-least)
	for _, d := range draws {
		shifted := next[d.value/step-least:]
		for i, chance := range chances {
			shifted[i] += chance * d.chance
		}
	}
	return next, lowest + least
}

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}
