package memory

import "sync/atomic"

// Shared is the cost of a value that several requests hold. They split the cost, but any one of them keeps the whole value
// in memory. So the budget gets none of the cost back until the last of them has ended.
type Shared struct {
	budget  *Budget
	bytes   int
	unpaid  int
	holders atomic.Int64
}

// part is what one allowance has paid of a Shared.
type part struct {
	of    *Shared
	bytes int
}

// Split returns the cost of a value that is already in memory. The caller must offer it to each request with
// [Allowance.TakePart], from one goroutine, and then call [Shared.Settle].
func (b *Budget) Split(bytes int) *Shared {
	s := &Shared{budget: b, bytes: bytes, unpaid: bytes}
	s.holders.Store(1) // for the caller, until Settle
	return s
}

// TakePart is Take for an equal part of a cost that is split between the given number of requests.
func (a *Allowance) TakePart(s *Shared, requests int) error {
	bytes := s.bytes / requests
	if err := a.Take(bytes); err != nil || a == nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.parts = append(a.parts, part{s, bytes})
	s.unpaid -= bytes
	s.holders.Add(1)
	return nil
}

// Settle charges the budget for the parts that no request has taken, even if that overdraws it.
func (s *Shared) Settle() {
	s.budget.add(int64(s.unpaid))
	s.release()
}

func (s *Shared) release() {
	if s.holders.Add(-1) == 0 {
		s.budget.Give(s.bytes)
	}
}

// leaveShared ends the allowance's hold on shared values, and returns their whole size. The caller holds a.mu.
func (a *Allowance) leaveShared() (bytes int) {
	for _, p := range a.parts {
		a.spent -= int64(p.bytes)
		a.reserved -= int64(p.bytes)
		bytes += p.of.bytes
		p.of.release()
	}
	a.parts = nil
	return bytes
}
