package proptest_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/replay/proptest"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
)

type payment struct {
	Cents int `json:"cents"`
}

// printer prints a failure's cause and its session.
type printer struct{ testing.TB }

func (printer) Helper()                  {}
func (printer) Name() string             { return "Example" }
func (printer) Context() context.Context { return context.Background() }

func (printer) Errorf(format string, args ...any) {
	paragraphs := strings.Split(fmt.Sprintf(format, args...), "\n\n")
	fmt.Printf("%s\n%s\n", paragraphs[0], paragraphs[2])
}

// A fee may be paid once, and the tool does not see to that. The model is scripted.
func ExampleCheck() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	t := printer{} // in a test, its *testing.T

	proptest.Check(t, func() proptest.World {
		paid := 0
		pay := func(_ context.Context, _ runtime.Call, p payment) (string, error) {
			if p.Cents != 60 { // it forgets what it has paid before
				return "", fmt.Errorf("the fee is not %d cents", p.Cents)
			}
			paid += p.Cents
			return "Paid.", nil
		}
		agent := runtime.Agent{Name: "shop", Policy: policy.MustParse("default: allow"), Tools: []runtime.Tool{runtime.Func("pay", "Pay the fee", pay)}}
		return proptest.World{
			Agent: func() runtime.Agent { return agent },
			Invariant: func(proptest.Session) error {
				if paid > 60 {
					return fmt.Errorf("%d cents were paid", paid)
				}
				return nil
			},
		}
	}, proptest.Options{Samples: map[string][]any{"cents": {60}}, Messages: []string{"Pay the fee."}, Seed: 1, Dir: dir})
	// Output:
	// proptest: the invariant is broken: 120 cents were paid
	//   user: Pay the fee.
	//   model: #1 pay {"cents":60}
	//     #1 ok: Paid.
	//   model: #2 pay {"cents":60}
	//     #2 ok: Paid.
}
