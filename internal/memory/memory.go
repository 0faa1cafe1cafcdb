// Package memory bounds what all the requests of a node hold together.
//
// Each request pays from an Allowance before it allocates, and the allowances draw on one Budget. A request that cannot
// pay is refused or degraded. It never waits for memory, since it would hold its own meanwhile.
package memory

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/semaphore"
)

var (
	// ErrFull refuses a request that would fit if the node had fewer others.
	ErrFull = errors.New("the node's requests are using all the memory that they may")
	// ErrTooLarge refuses a request that would not fit even if it were alone.
	ErrTooLarge = errors.New("the request needs more memory than one may use")
)

// DefaultSize returns the size of a Budget for this machine. More processors run more requests at once.
func DefaultSize() int64 {
	const perProcessor, least, most = 64 << 20, 256 << 20, 1 << 30
	return min(max(perProcessor*int64(runtime.GOMAXPROCS(0)), least), most)
}

// Budget is the memory that a node's requests share. A nil Budget has no bound.
type Budget struct {
	size  int64
	used  atomic.Int64
	turns *semaphore.Weighted // in bytes
}

// NewBudget returns a budget of so many bytes.
func NewBudget(size int64) *Budget {
	b := &Budget{size: size}
	b.turns = semaphore.NewWeighted(b.Share())
	return b
}

// Size returns the bytes that the budget has in all.
func (b *Budget) Size() int64 { return b.size }

// Used returns the bytes that are taken.
func (b *Budget) Used() int64 { return b.used.Load() }

// Share returns the bytes that one kind of work may tie up, such as the reads of one store.
func (b *Budget) Share() int64 {
	if b == nil {
		return DefaultSize() / 4
	}
	return b.size / 4
}

// Give returns bytes that an allowance has detached.
func (b *Budget) Give(bytes int) { b.add(-int64(bytes)) }

func (b *Budget) add(bytes int64) {
	if b != nil && bytes != 0 {
		b.used.Add(bytes)
	}
}

// A request is large once it holds more than this.
func (b *Budget) smallRequest() int64 { return b.size / 128 }

// Large requests leave the last eighth to small ones, so that a costly scene cannot shut out a cheap one.
func (b *Budget) largeCeiling() int64 { return b.size / 8 * 7 }

// A request becomes large only while half is free. Otherwise newcomers would take what those under way need to finish.
func (b *Budget) entryCeiling() int64 { return b.size / 2 }

// quantum is the least that an allowance takes from its budget, which all processors share.
const quantum = 16 << 10

// Allowance is the memory of one request or connection. It is safe for concurrent use. A nil Allowance has no bound.
type Allowance struct {
	Budget *Budget

	mu       sync.Mutex
	spent    int64
	reserved int64 // from the budget; at least spent
	large    bool
	turn     int64 // the bytes that it has of the budget's turns
}

// Take pays for bytes that are about to be allocated. Its error wraps ErrFull or ErrTooLarge.
func (a *Allowance) Take(bytes int) error {
	if a == nil {
		return nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if short := a.spent + int64(bytes) - a.reserved; short > 0 {
		if err := a.reserve(max(short, quantum)); err != nil {
			return err
		}
	}
	a.spent += int64(bytes)
	return nil
}

// TakeSpare pays for bytes that the request could do without, but only while the budget is mostly free.
func (a *Allowance) TakeSpare(bytes int) (taken bool) {
	if b := a.Budget; b != nil && b.Used()+int64(bytes) > b.size/4 {
		return false
	}
	return a.Take(bytes) == nil
}

func (a *Allowance) reserve(bytes int64) error {
	b := a.Budget
	if b == nil {
		a.reserved += bytes
		return nil
	}
	if a.reserved+bytes > b.largeCeiling() {
		return fmt.Errorf("%w, which is %s", ErrTooLarge, humanize.IBytes(uint64(b.largeCeiling())))
	}
	large := a.large || a.reserved+bytes > b.smallRequest()
	ceiling := b.size
	if large {
		ceiling = b.largeCeiling()
	}
	for {
		used := b.used.Load()
		if used+bytes > ceiling || large && !a.large && used > b.entryCeiling() {
			return ErrFull
		}
		if b.used.CompareAndSwap(used, used+bytes) {
			a.reserved += bytes
			a.large = large
			return nil
		}
	}
}

// Force pays for bytes that are allocated already, even if that overdraws the budget.
func (a *Allowance) Force(bytes int) {
	if a == nil {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.spent += int64(bytes)
	a.reserved += int64(bytes)
	a.Budget.add(int64(bytes))
}

// Detach leaves bytes that the allowance has paid for to work that outlives it, which must Give them to the budget.
func (a *Allowance) Detach(bytes int) {
	if a == nil {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.spent -= int64(bytes)
	a.reserved -= int64(bytes)
}

// Empty returns all that the allowance holds to its budget, and says how much it had spent. The allowance can be used again.
func (a *Allowance) Empty() (spent int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.Budget.add(-a.reserved)
	a.endTurn()
	spent = int(a.spent)
	a.spent = 0
	a.reserved = 0
	a.large = false
	return spent
}

type contextKey struct{}

// WithAllowance names the allowance that pays for a request's answer for as long as the caller holds that.
func WithAllowance(ctx context.Context, a *Allowance) context.Context {
	return context.WithValue(ctx, contextKey{}, a)
}

// AllowanceOf returns the allowance that WithAllowance named, or nil.
func AllowanceOf(ctx context.Context) *Allowance {
	a, _ := ctx.Value(contextKey{}).(*Allowance)
	return a
}

// IsRefusal reports whether an error is that of an Allowance.
func IsRefusal(err error) bool { return errors.Is(err, ErrFull) || errors.Is(err, ErrTooLarge) }
