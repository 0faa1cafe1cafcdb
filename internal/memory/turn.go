package memory

import (
	"context"
	"fmt"
)

// Requests that all grow at once use up the budget together, and are refused with their work half done.
// So a request that knows that it will be large first waits for a turn at a share of the budget.

var errNoTurn = fmt.Errorf("%w: too many large requests are under way", ErrFull)

// NeedsTurn reports whether a request should call AwaitTurn before it takes bytes. A request needs at most one turn.
func (a *Allowance) NeedsTurn(bytes int64) bool {
	if a == nil || a.Budget == nil || bytes <= a.Budget.smallRequest() {
		return false
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.turn == 0
}

// AwaitTurn waits until few enough large requests are under way for this request to take about this many bytes.
// The turn lasts until Empty. The error wraps ErrFull.
func (a *Allowance) AwaitTurn(ctx context.Context, bytes int64) error {
	bytes = min(bytes, a.Budget.Share())
	if turns := a.Budget.turns; !turns.TryAcquire(bytes) && turns.Acquire(ctx, bytes) != nil {
		return errNoTurn
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.turn += bytes
	return nil
}

// endTurn releases the allowance's turn, if it has any. The caller holds a.mu.
func (a *Allowance) endTurn() {
	if a.turn > 0 {
		a.Budget.turns.Release(a.turn)
		a.turn = 0
	}
}
