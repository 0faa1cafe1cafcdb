package memory

import (
	"errors"
	"math/rand/v2"
	"sync"
	"testing"
)

const mib = 1 << 20

func TestLargeRequestsLeaveRoomToFinishAndRoomForSmallOnes(t *testing.T) {
	b := NewBudget(128 * mib)
	first, second, small := &Allowance{Budget: b}, &Allowance{Budget: b}, &Allowance{Budget: b}
	for _, step := range []struct {
		what      string
		allowance *Allowance
		bytes     int
		want      error
	}{
		{"more than any request may have", first, 113 * mib, ErrTooLarge},
		{"a large request", first, 65 * mib, nil},
		{"a second, with half taken", second, 2 * mib, ErrFull},
		{"the first, growing", first, 47 * mib, nil},
		{"a small request, beside it", small, mib, nil},
		{"the small one, growing", small, mib, ErrFull},
	} {
		if err := step.allowance.Take(step.bytes); !errors.Is(err, step.want) {
			t.Errorf("%s: got %v, want %v", step.what, err, step.want)
		}
	}
	first.Empty()
	if err := second.Take(2 * mib); err != nil {
		t.Errorf("once the first has ended: %v", err)
	}
}

func TestAllowancesNeverOverdrawTheBudgetAndReturnAllOfIt(t *testing.T) {
	b := NewBudget(16 * mib)
	var clients sync.WaitGroup
	for client := range uint64(8) {
		clients.Go(func() {
			random, a := rand.New(rand.NewPCG(client, 0)), &Allowance{Budget: b}
			defer a.Empty()
			for range 5_000 {
				bytes := random.IntN(1 << random.IntN(23))
				if a.Take(bytes) != nil {
					a.Empty()
				} else if random.IntN(4) == 0 {
					a.Detach(bytes)
					b.Give(bytes)
				}
				if used := b.Used(); used > b.Size() {
					t.Errorf("%d bytes are used", used)
					return
				}
			}
		})
	}
	clients.Wait()
	if b.Used() != 0 {
		t.Errorf("%d bytes were not returned", b.Used())
	}
}

func TestARefusedPartOfASharedValueIsStillCounted(t *testing.T) {
	const size = 64 << 20
	b := NewBudget(size)
	holder := Allowance{Budget: b}
	refused := Allowance{Budget: b}
	refused.Force(size / 8 * 7)
	cost := b.Split(512 << 10)
	if err := refused.TakePart(cost, 2); !IsRefusal(err) {
		t.Fatalf("a request at its limit got %v", err)
	}
	if err := holder.TakePart(cost, 2); err != nil {
		t.Fatal(err)
	}
	cost.Settle()
	refused.Empty()
	if used := b.Used(); used != 512<<10 {
		t.Errorf("the budget counts %d bytes", used)
	}
	if held := holder.Empty(); held != 512<<10 || b.Used() != 0 {
		t.Errorf("the request held %d bytes, and the budget still counts %d", held, b.Used())
	}
}
