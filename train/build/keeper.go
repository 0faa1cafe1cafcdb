package build

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/recod/recod/internal/clock"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/builds"
	"github.com/recod/recod/sources/tier"
)

// DefaultKeep is how many builds of each source and model are kept, with the one that is in force.
const DefaultKeep = 3

// Keeper changes which builds a site has, and which is in force.
type Keeper struct {
	Plan  *plan.Plan
	Lease *tier.Lease
	// Keep is how many promoted outputs of each source and model to keep. It also limits the builds that are not served.
	Keep int
	// Note is called with anything that the user may not expect.
	Note func(string)
}

// Manifest returns the manifest of builds. Every store that holds it must answer.
func (k *Keeper) Manifest() (*builds.Manifest, error) {
	if k.Plan.BuildHomes == nil {
		return nil, errors.New("these rules have no builds: only the lists, ALS vectors and models that `recod build` makes belong to a build")
	}
	reading := k.Lease.ReadBuilds(k.Plan.BuildHomes)
	return reading.Manifest, reading.Err
}

func (k *Keeper) change(ctx context.Context, edit func(*builds.Manifest) error) (*builds.Manifest, error) {
	homes, err := k.Lease.Homes(k.Plan.BuildHomes)
	if err != nil {
		return nil, err
	}
	return homes.Change(ctx, edit)
}

// Promote puts a build in force. Call [Keeper.Settle] next.
func (k *Keeper) Promote(ctx context.Context, number int) error {
	_, err := k.switchBy(ctx, func(m *builds.Manifest) error {
		err := m.Promote(number)
		m.Trim(k.Keep)
		return err
	}, k.removeOutdatedCopies, k.removeReplacedLoads)
	return err
}

// Rollback takes the build in force out of force. It returns the number of that build, and of the build that is in force
// now. Call [Keeper.Settle] next.
func (k *Keeper) Rollback(ctx context.Context) (from, to int, _ error) {
	m, err := k.Manifest()
	if err != nil {
		return 0, 0, err
	}
	from = m.InForce()
	before := m.Served()
	if from != 0 {
		outputs := m.Promoted[len(m.Promoted)-1].Outputs
		if !slices.ContainsFunc(outputs, func(o builds.Output) bool { return k.makes(o.ID) }) {
			return 0, 0, fmt.Errorf("build %d is in force, and these rules build nothing that it made, such as %s: roll it back with its own rules", from, outputs[0].Name)
		}
	}
	m, err = k.switchBy(ctx, func(m *builds.Manifest) error { return m.Rollback(from) }, k.removeOutdatedCopies)
	if err != nil {
		return 0, 0, err
	}
	after := m.Served()
	for _, s := range k.remade() {
		switch o := s.BuildOutput(); {
		case before[o.ID] != from || after[o.ID] != 0:
		case o.Copied:
			k.Note(fmt.Sprintf("%s is not rolled back: build %d was its first, and was copied over what its own keys held", s.Name, from))
		default:
			k.Note(fmt.Sprintf("build %d was the first of %s, which now has only what its own keys hold", from, s.Name))
		}
	}
	return from, m.InForce(), nil
}

// preparation is work that must be done before the next outputs take the place of those that are served now.
type preparation func(ctx context.Context, now, next builds.Served) error

// switchBy makes an edit of the manifest that changes what is served. It first calls each of prepare, which must change no page.
func (k *Keeper) switchBy(ctx context.Context, edit func(*builds.Manifest) error, prepare ...preparation) (*builds.Manifest, error) {
	preview, err := k.Manifest()
	if err != nil {
		return nil, err
	}
	before := preview.Served()
	if err := edit(preview); err != nil {
		return nil, err
	}
	for _, step := range slices.Insert(prepare, 0, k.checkStored) {
		if err := step(ctx, before, preview.Served()); err != nil {
			return nil, err
		}
	}
	return k.change(ctx, edit)
}

// checkStored returns an error if a source's next output is not in its storage, as after a restart of memcached.
func (k *Keeper) checkStored(ctx context.Context, now, next builds.Served) error {
	for _, s := range k.remade() {
		id := s.BuildOutput().ID
		if next[id] == 0 || next[id] == now[id] {
			continue
		}
		in := s.Storage[0].Store
		r, err := outputRecord(ctx, k.Lease, in, id, next[id])
		if err != nil {
			return err
		}
		if !r.exists() {
			return fmt.Errorf("%s does not have what build %d made of %s", in.Name, next[id], s.Name)
		}
	}
	return nil
}

// Remove removes a build of which nothing is served. With force, only what these rules build counts as served. Other rules that
// share the stores may still read the rest.
func (k *Keeper) Remove(ctx context.Context, number int, force bool) error {
	if _, err := k.Manifest(); err != nil {
		return err
	}
	isNeeded := func(id string) bool { return !force || k.makes(id) }
	if _, err := k.change(ctx, func(m *builds.Manifest) error { return m.Remove(number, isNeeded) }); err != nil {
		return err
	}
	if err := awaitNodes(ctx, time.Now()); err != nil { // The build may have been in force a moment ago.
		return err
	}
	return k.removeGarbage(ctx)
}

// awaitNodes waits until the nodes have had time to see a change of the manifest.
func awaitNodes(ctx context.Context, changed time.Time) error {
	clock.Sleep(ctx, time.Until(changed.Add(2*builds.Refresh)))
	return ctx.Err()
}

// makes reports whether the rules build the output with an id.
func (k *Keeper) makes(id string) bool {
	has := func(o *plan.BuildOutput) bool { return o != nil && o.ID == id }
	for _, s := range k.remade() {
		if slices.ContainsFunc(s.Storage, func(t *plan.Tier) bool { return has(t.BuildOutput) }) {
			return true
		}
	}
	return slices.ContainsFunc(k.Plan.Models, func(m *plan.Model) bool { return has(m.BuildOutput) })
}

// Settle does the work that follows a change of the build in force, and that no page waits for. It copies outputs to the keys
// that others read, and removes old builds. It also finishes that work for a command that was interrupted.
func (k *Keeper) Settle(ctx context.Context) error {
	m, err := k.Manifest()
	if err != nil {
		return err
	}
	if err := k.copyServed(ctx, m.Served()); err != nil {
		return err
	}
	k.collect(ctx)
	return nil
}

// remade returns the sources that builds make outputs of.
func (k *Keeper) remade() []*plan.Source {
	return slices.DeleteFunc(Buildable(k.Plan), func(s *plan.Source) bool { return s.BuildOutput() == nil })
}
