package proptest

// plan is all that the model, the people and the crashes do in one case. A run only reads it. Whatever concerns a call
// hangs on that call, so the shrinker can take any part out without changing the meaning of the rest.
type plan struct{ exchanges []*exchange }

// exchange is a user's message, and the replies that the model gives before it says that it is done.
type exchange struct {
	message string
	replies []*reply
}

type reply struct{ calls []*call }

type call struct {
	tool, args string
	malformed  bool     // its arguments or its tool's name were spoiled on purpose
	child      []*reply // what the child's model does, if the tool is an agent
	// answers are for the times that the call waits, in order. After them it gets answerYes.
	answers []answer
	// words are what the user says while the call waits, and choice picks among a question's choices.
	words  string
	choice int
	// crashes happen in order, each if its moment comes.
	crashes []crash
	// givesWay is when the call lets other calls that have started go first: 1 is as its tool is entered, 2 is at the
	// first point that the tool marks, and so on. Zero is never.
	givesWay int
	// overlaps has the call approved right after another that is held with it, before that one has done anything.
	overlaps bool
}

// answer is what becomes of a call that waits.
type answer int

const (
	answerYes     answer = iota // it is approved, completed or answered
	answerNo                    // it is denied, or completed with an error
	answerNever                 // its deadline passes, if it has one
	answerMessage               // the user writes first
	answerTwice                 // as answerYes, but the answer is delivered twice
)

type crash struct {
	moment moment
	point  int // for insideTool: which of the points that the tool passes, from 1
}

// moment is when a crash happens in the life of a call.
type moment int

const (
	beforeResult moment = iota // the tool has returned, and its result is lost
	afterStart                 // the start is stored, and the tool is never entered
	insideTool
	afterResult
	beforeStart // the append with the start is lost, and with it perhaps the reply or the approval
)

// eachReplies visits every list of replies in the plan, a parent's before its children's. visit may edit the list.
func (p *plan) eachReplies(visit func(*[]*reply)) {
	var walk func(*[]*reply)
	walk = func(replies *[]*reply) {
		visit(replies)
		for _, r := range *replies {
			for _, c := range r.calls {
				walk(&c.child)
			}
		}
	}
	for _, e := range p.exchanges {
		walk(&e.replies)
	}
}

func (p *plan) calls() (all []*call) {
	p.eachReplies(func(replies *[]*reply) {
		for _, r := range *replies {
			all = append(all, r.calls...)
		}
	})
	return all
}
