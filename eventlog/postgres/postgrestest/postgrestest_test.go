package postgrestest_test

import "testing"

func TestTheExample(t *testing.T) { testOneURLIsOneLog(t) }
