// Package memory bounds what all the requests of a node hold together.
//
// Each request takes bytes from its Allowance before it allocates them, and all allowances draw on one Budget. A request
// that cannot get its bytes is refused or degraded. It never waits for them, since it would hold its own memory meanwhile.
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
	// ErrFull refuses a request that would fit if the node had fewer other requests.
	ErrFull = errors.New("the node's memory limit for requests is reached")
	// ErrTooLarge refuses a request that would not fit even if it were alone.
	ErrTooLarge = errors.New("the request needs more memory than the per-request limit")
)

// DefaultSize returns the size of a Budget for this machine. More processors run more requests at once.
func DefaultSize() int64 {
	const perProcessor, minSize, maxSize = 64 << 20, 256 << 20, 1 << 30
	return min(max(perProcessor*int64(runtime.GOMAXPROCS(0)), minSize), maxSize)
}

// Budget is the memory that a node's requests share. A nil Budget has no bound.
type Budget struct {
	size  int64
	used  atomic.Int64
	turns *semaphore.Weighted // the bytes that large requests expect to take; see AwaitTurn
}

// NewBudget returns a budget of size bytes.
func NewBudget(size int64) *Budget {
	b := &Budget{size: size}
	b.turns = semaphore.NewWeighted(b.Share())
	return b
}

// Size returns the budget's total bytes.
func (b *Budget) Size() int64 { return b.size }

// Used returns the bytes that allowances have taken from the budget.
func (b *Budget) Used() int64 { return b.used.Load() }

// Share returns the bytes that one kind of work may tie up, such as the reads of one store.
func (b *Budget) Share() int64 {
	if b == nil {
		return DefaultSize() / 4
	}
	return b.size / 4
}

// Give puts back into the budget the bytes that [Allowance.Detach] handed over.
func (b *Budget) Give(bytes int) { b.add(-int64(bytes)) }

func (b *Budget) add(bytes int64) {
	if b != nil && bytes != 0 {
		b.used.Add(bytes)
	}
}

// smallRequest returns the most bytes that a request can hold and not count as large.
func (b *Budget) smallRequest() int64 { return b.size / 128 }

// largeCeiling returns how far large requests may fill the budget. The rest is for small requests,
// so that a costly scene cannot shut out a cheap scene.
func (b *Budget) largeCeiling() int64 { return b.size / 8 * 7 }

// entryCeiling returns the use of the budget above which no more requests may become large.
// Otherwise new requests would take the memory that those under way need to finish.
func (b *Budget) entryCeiling() int64 { return b.size / 2 }

// quantum is the fewest bytes that an allowance takes from its budget at a time, since all processors contend for the budget.
const quantum = 16 << 10

// Allowance is the memory of one request or connection. It is safe for concurrent use. A nil Allowance has no bound.
type Allowance struct {
	Budget *Budget

	mu       sync.Mutex
	spent    int64  // the bytes that the request has taken
	reserved int64  // the bytes taken from the budget; at least spent
	large    bool   // reserved has passed Budget.smallRequest
	turn     int64  // the bytes held in Budget.turns
	parts    []part // what the request has paid for values that it shares with others
}

// Take charges the allowance for bytes that are about to be allocated. The error wraps ErrFull or ErrTooLarge.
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

// TakeSpare is Take for bytes that the request could do without. It succeeds only while the budget is mostly free.
func (a *Allowance) TakeSpare(bytes int) (taken bool) {
	if b := a.Budget; b != nil && b.Used()+int64(bytes) > b.size/4 {
		return false
	}
	return a.Take(bytes) == nil
}

// reserve moves bytes from the budget to the allowance. The caller holds a.mu.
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

// Force charges the allowance for bytes that are already allocated, even if that overdraws the budget.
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

// Detach hands bytes that the allowance has taken over to work that outlives the request.
// That work must call [Budget.Give] when it frees them.
func (a *Allowance) Detach(bytes int) {
	if a == nil {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.spent -= int64(bytes)
	a.reserved -= int64(bytes)
}

// Empty gives the allowance's bytes back to the budget, and the allowance can then be reused. It returns how many bytes the
// request held, counting each shared value in full.
func (a *Allowance) Empty() (held int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	held = a.leaveShared()
	a.Budget.add(-a.reserved)
	a.endTurn()
	held += int(a.spent)
	a.spent = 0
	a.reserved = 0
	a.large = false
	return held
}

type contextKey struct{}

// WithAllowance returns a context whose request charges its answer to a. The caller empties a once it is done with the answer.
func WithAllowance(ctx context.Context, a *Allowance) context.Context {
	return context.WithValue(ctx, contextKey{}, a)
}

// AllowanceOf returns the allowance that WithAllowance put in the context, or nil.
func AllowanceOf(ctx context.Context) *Allowance {
	a, _ := ctx.Value(contextKey{}).(*Allowance)
	return a
}

// IsRefusal reports whether err wraps ErrFull or ErrTooLarge.
func IsRefusal(err error) bool { return errors.Is(err, ErrFull) || errors.Is(err, ErrTooLarge) }
