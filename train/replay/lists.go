package replay

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/tier"
	"github.com/recod/recod/value"
)

// lists holds the plain lists that events have edited since the last flush. Storage would decode and encode a whole list for each
// event, so a long history would take time that grows with the square of its length.
type lists struct {
	bySource []*heldSource // by source index; nil for a source that no action edits
	now      func() time.Time
}

// heldSource has the lists of the sources that share the same keys.
type heldSource struct {
	source *plan.Source // with scratch tiers
	lists  map[string]*heldList
}

func newLists(scratch *plan.Plan, actions []*plan.Action, now func() time.Time) *lists {
	l := &lists{bySource: make([]*heldSource, len(scratch.Sources)), now: now}
	for _, action := range actions {
		if action.Edit == nil || l.bySource[action.Source.Index] != nil {
			continue
		}
		held := &heldSource{scratch.Sources[action.Source.Index], map[string]*heldList{}}
		for _, s := range scratch.Sources {
			if s.Schema.Type == value.ListType && s.SharesKeysWith(held.source) {
				l.bySource[s.Index] = held
			}
		}
	}
	return l
}

// ownKeyPart returns the key part by which s knows a key. Sources that share a key with no placeholder may write it differently.
func ownKeyPart(s *plan.Source, keyPart string) string {
	if len(s.Key.Placeholders) == 0 {
		return s.Key.Key("")
	}
	return keyPart
}

func (h *heldSource) hasExpired(list *heldList, now time.Time) bool {
	return h.source.Expires > 0 && now.UnixMilli()-list.written >= h.source.Expires.Milliseconds()
}

// find implements [runner.Input.Lists].
func (l *lists) find(s *plan.Source, keyPart string) *value.List {
	held := l.bySource[s.Index]
	if held == nil {
		return nil
	}
	list := held.lists[ownKeyPart(held.source, keyPart)]
	switch {
	case list == nil:
		return nil
	case held.hasExpired(list, l.now()):
		return value.Empty
	}
	return value.WithMembers(list.entries(), list.ids)
}

// edit makes an action's change to a list.
func (l *lists) edit(ctx context.Context, lease *tier.Lease, action *plan.Action, keyPart string, change plan.ListChange) error {
	held := l.bySource[action.Source.Index]
	keyPart = ownKeyPart(held.source, keyPart)
	list := held.lists[keyPart]
	if list == nil {
		stored, err := tier.ReadStored(ctx, lease, held.source, []string{keyPart})
		if err != nil {
			return err
		}
		list = &heldList{written: l.now().UnixMilli()}
		if cell := stored[keyPart]; cell != nil {
			list.pushFront(cell.List().Entries())
		}
		held.lists[keyPart] = list
	}
	if held.hasExpired(list, l.now()) {
		*list = heldList{}
	}
	if list.apply(action.Effect, change) {
		list.written = l.now().UnixMilli()
	}
	return nil
}

// store writes the lists to storage, and forgets them. It sets the clock to each list's last edit, from which the key's life counts.
func (l *lists) store(ctx context.Context, reader *tier.Reader, clock *atomic.Int64) error {
	for _, held := range l.bySource {
		if held == nil || len(held.lists) == 0 {
			continue
		}
		editor, err := tier.NewEditor(reader, held.source)
		if err != nil {
			return err
		}
		for keyPart, list := range held.lists {
			clock.Store(list.written)
			replace := func(old *value.List, _ plan.ListChange) *value.List {
				if old.Len() == 0 && len(list.entries()) == 0 { // A removal creates no key.
					return old
				}
				return value.Heap.ListOf(list.entries())
			}
			if err := editor.Apply(ctx, plan.Effect{Edit: replace}, keyPart, plan.ListChange{}); err != nil {
				return err
			}
		}
		held.lists = map[string]*heldList{}
	}
	return nil
}
