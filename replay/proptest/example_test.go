package proptest_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/agentlog/agentlog/replay/proptest"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
)

type payment struct {
	Cents int `json:"cents"`
}

func paysAtMostTheTotal(t *testing.T) {
	proptest.Check(t, func() proptest.World {
		paid := 0
		pay := func(_ context.Context, _ runtime.Call, p payment) (string, error) {
			if p.Cents <= 0 || p.Cents > 100-paid {
				return "", fmt.Errorf("%d cents are left", 100-paid)
			}
			paid += p.Cents
			return "Paid.", nil
		}
		return proptest.World{
			Agent: func() runtime.Agent {
				return runtime.Agent{Name: "shop", Policy: policy.MustParse(policy.Shipped()), Tools: []runtime.Tool{runtime.Func("pay", "Pay", pay)}}
			},
			Invariant: func(proptest.Session) error {
				if paid > 100 {
					return fmt.Errorf("%d cents were paid", paid)
				}
				return nil
			},
		}
	}, proptest.Options{Samples: map[string][]any{"cents": {40, 100}}})
}

func ExampleCheck() {
	_ = paysAtMostTheTotal // in your own test file, it would be TestPaysAtMostTheTotal
}

func TestTheExample(t *testing.T) { paysAtMostTheTotal(t) }
