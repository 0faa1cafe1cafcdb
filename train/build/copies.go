package build

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/builds"
	"github.com/recod/recod/sources/tier"
	"github.com/recod/recod/value"
)

// If [plan.BuildOutput.Copied] is set, a source's own keys get a copy of the output that is in force.
//
// A request reads the source's own keys wherever its build has no value, so it must find no other build's values there. The keys that
// only the old build has are therefore removed before the switch. Those of the new build are written once the nodes have switched.

// removeOutdatedCopies removes the copied keys that the next outputs lack, where no request reads those keys.
func (k *Keeper) removeOutdatedCopies(ctx context.Context, now, next builds.Served) error {
	for _, s := range k.remade() {
		o := s.BuildOutput()
		if !o.Copied || !o.Served || now[o.ID] == 0 || next[o.ID] == 0 || next[o.ID] == now[o.ID] {
			continue
		}
		keyParts, err := k.keyPartsIn(ctx, s, next[o.ID])
		if err == nil {
			_, _, err = k.startCopy(ctx, s, keyParts)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", s.Name, err)
		}
	}
	return nil
}

// removeReplacedLoads removes what was loaded under the keys that the outputs in force have, and that the next outputs lack. Those
// values have been replaced, and must not show again once nothing hides them.
func (k *Keeper) removeReplacedLoads(ctx context.Context, now, next builds.Served) error {
	for _, s := range k.remade() {
		o := s.BuildOutput()
		if o.Copied || now[o.ID] == 0 || next[o.ID] == now[o.ID] {
			continue
		}
		if err := k.removeOwnKeysOnlyIn(ctx, s, now[o.ID], next[o.ID]); err != nil {
			return fmt.Errorf("%s: %w", s.Name, err)
		}
	}
	return nil
}

// removeOwnKeysOnlyIn removes those of a source's own keys that one build has, and that another lacks.
func (k *Keeper) removeOwnKeysOnlyIn(ctx context.Context, s *plan.Source, number, other int) error {
	staying, err := k.keyPartsIn(ctx, s, other)
	if err != nil {
		return err
	}
	r, err := outputRecord(ctx, k.Lease, s.Storage[0].Store, s.BuildOutput().ID, number)
	if err != nil {
		return err
	}
	going, err := r.madeOnlyBefore(ctx, staying)
	if err != nil {
		return err
	}
	w, err := tier.NewOwnKeysWriter(k.Plan, s, k.Lease)
	if err != nil {
		return err
	}
	return w.DeleteOwnData(ctx, going)
}

// Uncopied returns the sources whose own keys lack a whole copy of the build that they are served from.
func (k *Keeper) Uncopied(ctx context.Context, served builds.Served) (uncopied []*plan.Source, _ error) {
	for _, s := range k.remade() {
		o := s.BuildOutput()
		if !o.Copied || served[o.ID] == 0 {
			continue
		}
		own, err := ownRecord(ctx, k.Lease, s)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", s.Name, err)
		}
		if own.Copied != served[o.ID] {
			uncopied = append(uncopied, s)
		}
	}
	return uncopied, nil
}

// copyServed brings each copy up to date.
func (k *Keeper) copyServed(ctx context.Context, served builds.Served) error {
	switched := time.Now()
	uncopied, err := k.Uncopied(ctx, served)
	if err != nil {
		return err
	}
	for _, s := range uncopied {
		o := s.BuildOutput()
		own, err := ownRecord(ctx, k.Lease, s)
		if err == nil && o.Served && own.Parts > 0 {
			err = awaitNodes(ctx, switched)
		}
		if err == nil {
			err = k.copy(ctx, s, served[o.ID])
		}
		if err != nil {
			return fmt.Errorf("copying %s to its own keys: %w", s.Name, err)
		}
	}
	return nil
}

// copy writes one build's output to a source's own keys.
func (k *Keeper) copy(ctx context.Context, s *plan.Source, number int) error {
	keyParts, err := k.keyPartsIn(ctx, s, number)
	if err != nil {
		return err
	}
	cells, err := tier.ReadStored(ctx, k.Lease, s.InBuild(number), keyParts)
	if err != nil {
		return err
	}
	keyParts = slices.DeleteFunc(keyParts, func(keyPart string) bool { return cells[keyPart] == nil })
	w, r, err := k.startCopy(ctx, s, keyParts)
	if err != nil {
		return err
	}
	values := plan.Values{KeyParts: keyParts, Cell: func(at int) *value.Cell { return cells[keyParts[at]] }}
	values, err = withinLoadedRecords(ctx, k.Plan, w, s, values, k.Note)
	if err != nil {
		return err
	}
	if err := w.Put(ctx, w.Keys(values.KeyParts), pairs(s, values, func(int) {})); err != nil {
		return err
	}
	r.Copied = number
	return r.write(ctx, r.prefix, r)
}

// startCopy removes those of a source's own keys that builds have written, and that are not among some key parts. It returns a
// Writer of the own keys, and their record.
func (k *Keeper) startCopy(ctx context.Context, s *plan.Source, keyParts []string) (*tier.Writer, *record, error) {
	w, err := tier.NewOwnKeysWriter(k.Plan, s, k.Lease)
	if err != nil {
		return nil, nil, err
	}
	r, err := ownRecord(ctx, k.Lease, s)
	if err == nil {
		_, err = r.replaceKeys(ctx, w, keyParts)
	}
	return w, r, err
}

// keyPartsIn returns the key parts that one build has made of a source.
func (k *Keeper) keyPartsIn(ctx context.Context, s *plan.Source, number int) ([]string, error) {
	r, err := outputRecord(ctx, k.Lease, s.Storage[0].Store, s.BuildOutput().ID, number)
	if err != nil {
		return nil, err
	}
	return r.keyParts(ctx)
}
