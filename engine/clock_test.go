package engine_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/recod/recod/internal/clock"
)

func TestATakedownAppliesWhateverTheWallClockDoes(t *testing.T) {
	const rules = `
sources:
  hot: {type: list, key: hot}
  blocked: {type: list, key: blocked, tiers: [{store: local, ttl: 10s}, main]}
scenes: {home: {recall: [hot], never: [blocked]}}`
	synctest.Test(t, func(t *testing.T) {
		s := open(t, rules, map[string][]byte{"hot": list("a b c"), "blocked": list("")})
		s.expect("a b c")
		s.main.change(func() { s.main.data["blocked"] = list("a") })
		clock.Step(-time.Hour)
		s.expect("a b c")
		time.Sleep(10 * time.Second)
		s.expect("b c")

		s.main.change(func() { s.main.data["blocked"] = list("a b") })
		clock.Step(time.Hour) // as when the machine has slept
		s.expect("c")
	})
}
