package drift

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/agentlog/agentlog/replay/compare"
)

// Excess is how much more often the candidate differs from the recordings than the baseline does. Its figures are shares, from 0 to 1.
type Excess struct {
	Candidate float64 `json:"candidate"`
	Baseline  float64 `json:"baseline"`
	Excess    float64 `json:"excess"`
	// Low and High bound a 95% interval. They are nil for too few tasks, and are never equal.
	Low  *float64 `json:"low"`
	High *float64 `json:"high"`
}

// Beyond reports whether the excess is more than a threshold, and not by chance.
func (e *Excess) Beyond(threshold float64) bool { return e.Low != nil && *e.Low > threshold }

// Noise compares the candidate with the baseline, on the steps or runs that both answered. It leaves out the sessions
// that had failed.
type Noise struct {
	Sessions int `json:"sessions"`
	// Tasks counts what is resampled. Sessions with the same "task" label are one task, and any other is its own.
	Tasks    int `json:"tasks"`
	Compared int `json:"compared"`
	// All counts every difference, and Writes those that concern a write. Each is a test of its own,
	// so that a few changed writes are not lost among many changed reads.
	All    Excess `json:"all"`
	Writes Excess `json:"writes"`
}

// MinSessions is the fewest sessions, each of another task, for which an interval is given.
const MinSessions = 5

// tally adds up one task's comparisons that both roles answered, and the shares of their samples that differ.
type tally struct {
	compared    int
	all, writes [roles]float64
}

func (t *tally) add(p *comparison) {
	var all, writes [roles]float64
	for as, samples := range p.samples {
		answered := answeredOf(samples)
		if len(answered) == 0 {
			return
		}
		for _, s := range answered {
			if s.finding != nil {
				all[as] += 1 / float64(len(answered))
			}
			if s.finding != nil && s.finding.Write {
				writes[as] += 1 / float64(len(answered))
			}
		}
	}
	t.merge(&tally{1, all, writes})
}

func (t *tally) merge(other *tally) {
	t.compared += other.compared
	for as := range roles {
		t.all[as] += other.all[as]
		t.writes[as] += other.writes[as]
	}
}

func answeredOf(samples []sample) []sample {
	return slices.DeleteFunc(slices.Clone(samples), func(s sample) bool { return s.gap != "" })
}

func noiseOf(sessions []*session) *Noise {
	noise := new(Noise)
	var tallies []tally
	places := map[string]int{} // of each task among the tallies
	for _, s := range sessions {
		if s.hadFailed() {
			continue
		}
		var t tally
		for _, p := range s.comparisons {
			t.add(p)
		}
		if t.compared == 0 {
			continue
		}
		noise.Sessions, noise.Compared = noise.Sessions+1, noise.Compared+t.compared
		task := s.labels[compare.DefaultPairBy]
		if at, seen := places[task]; seen && task != "" {
			tallies[at].merge(&t)
		} else {
			places[task], tallies = len(tallies), append(tallies, t)
		}
	}
	noise.Tasks = len(tallies)
	noise.All, noise.Writes = excessesOf(tallies)
	return noise
}

const (
	resamples = 4000
	// z95 is how many standard deviations a 95% interval reaches to each side.
	z95 = 1.959964
)

// excessesOf bootstraps the intervals. It resamples whole tasks, since the steps of one session are correlated, and so
// are the trials of one task. It is seeded, so the same answers give the same report.
func excessesOf(tallies []tally) (all, writes Excess) {
	var sum tally
	for i := range tallies {
		sum.merge(&tallies[i])
	}
	all, writes = excessOf(sum.all, sum.compared), excessOf(sum.writes, sum.compared)
	if len(tallies) < MinSessions {
		return all, writes
	}
	random, ofAll, ofWrites := rand.New(rand.NewPCG(1, 1)), make([]float64, resamples), make([]float64, resamples)
	for i := range resamples {
		var drawn tally
		for range tallies {
			drawn.merge(&tallies[random.IntN(len(tallies))])
		}
		ofAll[i], ofWrites[i] = excessOf(drawn.all, drawn.compared).Excess, excessOf(drawn.writes, drawn.compared).Excess
	}
	all.setInterval(ofAll, len(tallies))
	writes.setInterval(ofWrites, len(tallies))
	return all, writes
}

func excessOf(differing [roles]float64, compared int) (e Excess) {
	e.Candidate, e.Baseline = differing[candidate]/float64(max(compared, 1)), differing[baseline]/float64(max(compared, 1))
	e.Excess = math.Round((e.Candidate-e.Baseline)*1e12) / 1e12 // equal shares may have been added up in another order
	return e
}

// setInterval sorts the resampled excesses in place, and takes the interval from them.
//
// A bootstrap knows only the tasks that it was given, so tasks that are all alike would give it no width. Yet a sample
// may well have missed some kind of task altogether, up to the share that Wilson's interval allows for something never
// seen. So the interval always leaves room for the candidate to differ at none of those tasks' steps, or at all of them.
func (e *Excess) setInterval(excesses []float64, tasks int) {
	slices.Sort(excesses)
	cut := int(tail(tasks) * resamples)
	unseen := z95 * z95 / (float64(tasks) + z95*z95)
	e.Low = new(min(excesses[cut], e.Excess-unseen*e.Candidate))
	e.High = new(max(excesses[resamples-1-cut], e.Excess+unseen*(1-e.Candidate)))
}

// tail returns the share of the resamples to leave off each end. With few tasks a bootstrap spreads too little, so
// the share is below 2.5%: the interval is widened as much as Student's t (here a series expansion) is wider than the
// normal distribution.
func tail(tasks int) float64 {
	const z = z95
	n := float64(tasks)
	t := z + (z*z*z+z)/(4*(n-1)) + (5*math.Pow(z, 5)+16*z*z*z+3*z)/(96*(n-1)*(n-1))
	return math.Erfc(math.Sqrt(n/(n-1))*t/math.Sqrt2) / 2
}
