// Package erase removes what recod holds about a user, for `recod erase` and POST /v1/erase.
//
// A key is the user's if the user's id fills one of its placeholders, or a source that is marked as personal does. A key
// that is only reached by way of the user, such as the list of the user's region or of a video in the user's history,
// is shared, and is never removed.
package erase

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/recod/recod/engine/journal"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/sources/tier"
	"github.com/recod/recod/train/build"
)

// ErrInvalid reports params that name no user. Nothing has been erased.
var ErrInvalid = errors.New("nothing was erased")

// Report says what an erasure did.
type Report struct {
	Removed []Removed `json:"removed"`
	// JournalLines counts the lines that were removed from the journal and the served logs.
	JournalLines int `json:"journal_lines"`
	// Unreached says, in sentences, where something about the user may be left.
	Unreached []string `json:"unreached"`
}

// Removed is the number of one source's keys that were removed from one store.
type Removed struct {
	Source string `json:"source"`
	Store  string `json:"store"`
	Keys   int    `json:"keys"`
}

// neverReached is what every report ends with.
var neverReached = []string{
	"nodes that have another data directory have their own caches, journals and embedded stores: erase the user there too",
	"backups, logs, the files that you load or build from, and the files of a store's own servers",
}

// erasure is one call of Run.
type erasure struct {
	plan    *plan.Plan
	lease   *tier.Lease
	dataDir string

	Report
	failures []error
}

// target is the users' keys of one source.
type target struct {
	source *plan.Source
	keySet
	eraser *tier.Eraser
	// cachedOnly are key parts that a search found in a shared cache.
	cachedOnly []string
}

// Run erases the users whom the params identify. It reaches every daemon that runs on the data directory.
//
// After any error but ErrInvalid, Run has erased all that it could, and its report says what. It is safe to run again.
func Run(ctx context.Context, p *plan.Plan, lease *tier.Lease, dataDir string, params map[string]any) (Report, error) {
	users, others, err := usersIn(p, params)
	if err != nil {
		return Report{}, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	e := &erasure{plan: p, lease: lease, dataDir: dataDir, Report: Report{Removed: []Removed{}}}
	found, err := findKeys(ctx, p, lease, users, others)
	if err != nil {
		return e.Report, err
	}
	e.Unreached = found.notes
	e.fail("looking up the user", found.err)
	targets := e.open(found.keys)

	// Counts that are not yet written would bring a deleted key back.
	pending := Notice{Pending: map[string]keySet{}}
	for _, t := range targets {
		if t.source.Schema.HasCounters() {
			pending.Pending[t.source.Name] = t.keySet
		}
	}
	if len(pending.Pending) > 0 {
		e.announce(ctx, pending)
	}
	targets = e.deleteAll(ctx, targets)
	e.announce(ctx, Notice{Cached: cachedKeys(targets)})
	e.eraseJournal(ctx, users, found.narrowing)
	e.scrub(ctx, targets)
	for _, t := range targets { // This may have to wait, so it comes last.
		e.fail(t.source.Name, t.eraser.RemoveTombstones(ctx, t.listed(), t.cachedOnly))
	}
	e.Unreached = append(e.Unreached, neverReached...)
	if e.failures != nil {
		return e.Report, fmt.Errorf("the erasure is not complete, and is safe to repeat: %w", errors.Join(e.failures...))
	}
	return e.Report, nil
}

// fail records an error, unless it is nil.
func (e *erasure) fail(subject string, err error) {
	if err != nil {
		e.failures = append(e.failures, fmt.Errorf("%s: %w", subject, err))
	}
}

func (e *erasure) notef(format string, args ...any) {
	e.Unreached = append(e.Unreached, fmt.Sprintf(format, args...))
}

// open returns a target for each source that has keys of the users, in the plan's order.
func (e *erasure) open(keys map[*plan.Source]*keySet) (targets []*target) {
	for _, s := range e.plan.Sources {
		if keys[s] == nil {
			continue
		}
		eraser, err := tier.NewEraser(e.plan, s, e.lease)
		e.fail(s.Name, err)
		if err != nil {
			continue
		}
		t := &target{source: s, keySet: *keys[s], eraser: eraser}
		for _, keyPart := range t.listed() {
			if owner := sharedOwner(t, keyPart, keys); owner != "" {
				delete(t.Listed, keyPart)
				e.notef("%s: the key %.100q was kept, since it may belong to %s", s.Name, s.Key.Key(keyPart), owner)
			}
		}
		targets = append(targets, t)
	}
	return targets
}

// sharedOwner names what else may own a key that a user's id fills, or returns "". An id such as "hot" can spell another's key.
func sharedOwner(t *target, keyPart string, personal map[*plan.Source]*keySet) string {
	if slices.ContainsFunc(t.source.Storage, func(in *plan.Tier) bool { return in.Store.Owns(in.Key.Key(keyPart)) }) {
		return "recod itself"
	}
	for _, rival := range t.eraser.Rivals(keyPart) {
		// A key such as his_{uid}_{genre} can produce the history of every user who has _ in their id.
		if personal[rival] == nil || len(rival.Key.Placeholders) <= len(t.source.Key.Placeholders) {
			return rival.Name
		}
	}
	return ""
}

// deleteAll removes the targets' keys from storage, and returns the targets that it has attempted. The keys that personal
// sources are looked up from come last. They are kept after a failure, since another erasure needs them to find the rest.
func (e *erasure) deleteAll(ctx context.Context, targets []*target) (attempted []*target) {
	personal := slices.DeleteFunc(slices.Clone(e.plan.Sources), func(s *plan.Source) bool { return !s.Personal })
	lookups := e.plan.WithDependencies(personal)
	for _, t := range slices.Backward(targets) { // A source comes after those that it is looked up from.
		isLookup := slices.Contains(lookups, t.source)
		switch {
		case isLookup && e.failures != nil:
			continue
		case isLookup && t.Patterns != nil: // A search would remove lookups that were not followed.
			e.notef("%s: give every param of the key %q, to erase the keys that it leads to", t.source.Name, t.source.Key.Text)
		default:
			e.search(ctx, t)
		}
		e.delete(ctx, t)
		attempted = append(attempted, t)
	}
	slices.Reverse(e.Removed)
	return attempted
}

// search adds to a target's listed keys those that the stores have, and that match its patterns.
func (e *erasure) search(ctx context.Context, t *target) {
	if t.Patterns == nil {
		return
	}
	doubtful := map[string]bool{}
	unlisted, err := t.eraser.Search(ctx, t.prefixes(), func(keyPart string, stored bool) {
		switch {
		case !t.mayHave(keyPart):
		case !stored:
			t.cachedOnly = append(t.cachedOnly, keyPart)
		case t.eraser.Rivals(keyPart) != nil:
		case t.has(keyPart):
			t.Listed[keyPart] = true
		default:
			doubtful[keyPart] = true
		}
	})
	e.fail(t.source.Name, err)
	if unlisted != nil {
		e.notef("%s: the key %q also needs other values, and not all the keys in %s can be listed", t.source.Name, t.source.Key.Text, strings.Join(unlisted, " or "))
	}
	for _, keyPart := range slices.Sorted(maps.Keys(doubtful)) {
		e.notef("%s: the KEY %q was kept, since it may belong to a user with a longer id; delete it if it does not", t.source.Name, keyPart)
	}
}

// delete removes a target's listed keys from storage, and from the record of the source's last build.
func (e *erasure) delete(ctx context.Context, t *target) {
	deleted, err := t.eraser.Delete(ctx, t.listed())
	e.fail(t.source.Name, err)
	for _, name := range slices.Sorted(maps.Keys(deleted)) {
		if deleted[name] > 0 {
			e.Removed = append(e.Removed, Removed{t.source.Name, name, deleted[name]})
		}
	}
	e.fail(t.source.Name, build.Forget(ctx, e.lease, t.source, t.has))
}

// cachedKeys returns the key parts under which a local cache may hold the targets' keys.
func cachedKeys(targets []*target) *keySet {
	all := &keySet{Listed: map[string]bool{}}
	for _, t := range targets {
		for _, keyPart := range t.eraser.Readings(t.listed()) {
			all.Listed[keyPart] = true
		}
		all.Patterns = append(all.Patterns, t.Patterns...)
	}
	return all
}

// announce has the daemons on the data directory, and then this process, act on a notice. This process comes last, since
// a daemon that is stopping saves its cache and does not answer.
func (e *erasure) announce(ctx context.Context, n Notice) {
	e.fail("a running daemon", tellDaemons(ctx, e.dataDir, n))
	e.fail("the local cache", n.Apply(e.plan, e.lease))
}

// eraseJournal removes the lines that have a user's id, and also all the narrowing params.
func (e *erasure) eraseJournal(ctx context.Context, users []user, narrowing map[string]any) {
	groups := make([]map[string]any, len(users))
	for i, u := range users {
		groups[i] = u.with(narrowing)
	}
	erased, err := journal.Erase(ctx, e.dataDir, e.plan.Params, groups...)
	e.fail("the journal", err)
	e.JournalLines = erased.Lines
	for _, lines := range erased.ServedLogs {
		e.JournalLines += lines
	}
	for _, path := range erased.Unreachable {
		e.notef("the served log %s is not a file that can be rewritten", path)
	}
	if _, err := os.Stat(journal.Folder(e.dataDir)); err != nil && e.plan.Journal != nil {
		e.notef("the data directory %s has no journal: check --data", e.dataDir)
	}
}

// scrub clears the bytes of removed values out of the files of the targets' stores.
func (e *erasure) scrub(ctx context.Context, targets []*target) {
	var holders []*store.Declaration
	for _, t := range targets {
		for _, in := range t.source.Storage {
			holders = append(holders, in.Store.Holders()...)
		}
	}
	for i, holder := range holders {
		opened, _ := e.lease.Store(holder) // The delete has reported a store that does not open.
		scrubber, ok := opened.(store.Scrubber)
		if !ok || slices.Contains(holders[:i], holder) {
			continue
		}
		kept, err := scrubber.Scrub(ctx)
		e.fail("store "+holder.Name, err)
		for _, path := range kept {
			e.notef("%s belongs to a database that was moved away, like a backup", path)
		}
	}
}
