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
	// JournalLines and ServedLogLines count the lines that were removed.
	JournalLines   int `json:"journal_lines"`
	ServedLogLines int `json:"served_log_lines"`
	// TopicLines counts the lines that the journal's topic still holds, and that recod no longer reads.
	TopicLines int `json:"topic_lines,omitempty"`
	// SetAside counts the messages of inputs that had been set aside, and were removed.
	SetAside int `json:"set_aside_messages,omitempty"`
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
	"nodes that have another data directory have their own caches, journals, embedded stores and set-aside messages: erase the user there too",
	"backups, logs, the files that you load or build from, and the files of a store's own servers",
}

// erasure is one call of Run.
type erasure struct {
	plan    *plan.Plan
	lease   *tier.Lease
	dataDir string
	// keys has the users' keys, by source.
	keys map[*plan.Source]*keySet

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
	e.keys = found.keys
	targets := e.open()
	e.stopMessages(ctx, users, found.narrowing)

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
	e.removeAll(ctx, targets)
	e.eraseJournal(ctx, users, found)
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
func (e *erasure) open() (targets []*target) {
	for _, s := range e.plan.Sources {
		if e.keys[s] == nil {
			continue
		}
		eraser, err := tier.NewEraser(e.plan, s, e.lease)
		e.fail(s.Name, err)
		if err != nil {
			continue
		}
		if queried := s.QueryTier(); queried != nil {
			e.notef("%s: a query reads it from the site's own tables in %s, which recod never changes: delete the user's rows there, and erase again to clear the caches",
				s.Name, queried.Store.Name)
		}
		t := &target{source: s, keySet: *e.keys[s], eraser: eraser}
		for _, keyPart := range t.listed() {
			if owner := e.otherOwnerOfExact(t, keyPart); owner != "" {
				delete(t.Listed, keyPart)
				e.notef("%s: the key %.100q was kept, since it may belong to %s", s.Name, s.Key.Key(keyPart), owner)
			}
		}
		for _, keyPart := range t.guessed {
			if e.otherOwnerOfMatch(t, keyPart) == "" {
				t.Listed[keyPart] = true
			}
		}
		targets = append(targets, e.derivedFrom(t)...)
		targets = append(targets, t)
	}
	return targets
}

// derivedFrom returns targets for what is made from a target's records, such as the content vector of a user's profile.
func (e *erasure) derivedFrom(t *target) (targets []*target) {
	for _, s := range t.eraser.Derived() {
		eraser, err := tier.NewEraser(e.plan, s, e.lease)
		e.fail(s.Name, err)
		if err == nil && !s.SharesKeysWith(t.source) {
			targets = append(targets, &target{source: s, keySet: keySet{Listed: t.Listed}, eraser: eraser})
		}
	}
	return targets
}

// otherOwnerOfExact names what else may own a key that the given params fill, or returns "". An id such as "hot" can spell
// another source's key.
func (e *erasure) otherOwnerOfExact(t *target, keyPart string) string {
	if slices.ContainsFunc(t.source.Storage, func(in *plan.Tier) bool { return in.Store.Owns(in.Key.Key(keyPart)) }) {
		return "recod itself"
	}
	for _, rival := range t.eraser.Rivals(keyPart) {
		// his_{uid}_{genre} can produce his_ann_lee, but that is the very key that ann_lee's requests read as his_{uid}. So a
		// rival does not count if it also has the users' keys, and needs more placeholders to produce this one.
		onlySplitsID := e.keys[rival.Source] != nil && len(rival.Source.Key.Placeholders) > len(t.source.Key.Placeholders)
		if rival.IsAsSpecific && !onlySplitsID {
			return rival.Source.Name
		}
	}
	return ""
}

// otherOwnerOfMatch names what else may own a key that matches one of a target's patterns, or returns "".
func (e *erasure) otherOwnerOfMatch(t *target, keyPart string) string {
	if !t.has(keyPart) {
		return "a user with a longer or shorter id"
	}
	for _, rival := range t.eraser.Rivals(keyPart) {
		// A source with the same fixed texts may be another view of the same user's keys.
		theirs := e.keys[rival.Source]
		agrees := theirs != nil && slices.Equal(rival.Source.Key.Literals, t.source.Key.Literals) && theirs.has(keyPart)
		if !agrees {
			return rival.Source.Name
		}
	}
	return e.otherOwnerOfExact(t, keyPart)
}

// removeAll removes the targets' keys from storage and from every cache. Another erasure needs the keys that personal sources
// are looked up from, to find the rest. So each such lookup is removed only once all that it leads to is gone.
func (e *erasure) removeAll(ctx context.Context, targets []*target) {
	personal := slices.DeleteFunc(slices.Clone(e.plan.Sources), func(s *plan.Source) bool { return !s.Personal })
	lookupSources := e.plan.WithDependencies(personal)
	var lookups, rest []*target
	for _, t := range targets {
		if !slices.Contains(lookupSources, t.source) {
			e.search(ctx, t)
			rest = append(rest, t)
			continue
		}
		if t.Patterns != nil { // A search would remove lookups that were not followed.
			e.notef("%s: give every param of the key %q, to erase the keys that it leads to", t.source.Name, t.source.Key.Text)
		}
		lookups = append(lookups, t)
	}
	e.remove(ctx, rest, lookups)
	for i, t := range slices.Backward(lookups) { // A source comes after those that it is looked up from.
		if e.failures != nil {
			e.scrub(ctx, holdersOf(lookups[:i+1])) // These were put off.
			return
		}
		e.remove(ctx, []*target{t}, lookups[:i])
	}
}

// remove removes some targets' listed keys from everywhere. A scrub is slow, so it puts off those of the later targets' stores.
func (e *erasure) remove(ctx context.Context, targets, later []*target) {
	deleted := map[string][]string{}
	for _, t := range targets {
		e.delete(ctx, t)
		deleted[t.source.Name] = append(deleted[t.source.Name], t.listed()...)
	}
	e.announce(ctx, Notice{Cached: cachedKeys(targets), Deleted: deleted})
	putOff := holdersOf(later)
	e.scrub(ctx, slices.DeleteFunc(holdersOf(targets), func(d *store.Declaration) bool { return slices.Contains(putOff, d) }))
	for _, t := range targets { // This may have to wait, so it comes last.
		e.fail(t.source.Name, t.eraser.RemoveTombstones(ctx, t.listed(), t.cachedOnly))
	}
}

// search adds to a target's listed keys those that the stores have, that match its patterns, and that can be nobody else's.
func (e *erasure) search(ctx context.Context, t *target) {
	if t.Patterns == nil {
		return
	}
	otherOwners := map[string]string{}
	unlisted, err := t.eraser.Search(ctx, t.prefixes(), func(keyPart string, stored bool) {
		switch {
		case t.Listed[keyPart], !t.mayHave(keyPart):
		case !stored:
			t.cachedOnly = append(t.cachedOnly, keyPart)
		default:
			if owner := e.otherOwnerOfMatch(t, keyPart); owner != "" {
				otherOwners[keyPart] = owner
			} else {
				t.Listed[keyPart] = true
			}
		}
	})
	e.fail(t.source.Name, err)
	if unlisted != nil {
		e.notef("%s: the key %q also needs other values, and not all the keys in %s can be listed", t.source.Name, t.source.Key.Text, strings.Join(unlisted, " or "))
	}
	for _, keyPart := range slices.Sorted(maps.Keys(otherOwners)) {
		e.notef("%s: the KEY %q was kept, since it may belong to %s; delete it if it does not", t.source.Name, keyPart, otherOwners[keyPart])
	}
}

// delete removes a target's listed keys from storage, and from the record of the source's last build.
func (e *erasure) delete(ctx context.Context, t *target) {
	deleted, err := t.eraser.Delete(ctx, t.listed(), t.has)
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

// eraseJournal removes the lines that have a user's id or hash, and also all the narrowing params.
func (e *erasure) eraseJournal(ctx context.Context, users []user, found *finder) {
	groups := make([]map[string]any, len(users))
	for i, u := range users {
		groups[i] = u.with(found.narrowing)
	}
	hashes := journal.Hashes{Users: found.hashes, Params: found.narrowing}
	erased, err := journal.Erase(ctx, e.dataDir, e.plan.Params, hashes, groups...)
	e.fail("the journal", err)
	e.JournalLines = erased.Lines
	for _, lines := range erased.ServedLogs {
		e.ServedLogLines += lines
	}
	if e.plan.Journal != nil || len(erased.ServedLogs) > 0 {
		e.notef("other users' lines in the journal or served log, which may have the id as an item or as another param's value")
	}
	for _, path := range erased.Unreachable {
		e.notef("the served log %s is not a file that can be rewritten", path)
	}
	if e.plan.Journal.IsTopic() {
		e.eraseFromTopic(ctx, users, hashes)
		return
	}
	if _, err := os.Stat(journal.Folder(e.dataDir)); err != nil && e.plan.Journal != nil {
		e.notef("the data directory %s has no journal: check --data", e.dataDir)
	}
}

// holdersOf returns the stores that hold the targets' keys, each once.
func holdersOf(targets []*target) (holders []*store.Declaration) {
	for _, t := range targets {
		for _, in := range t.source.Storage {
			for _, holder := range in.Store.Holders() {
				if !slices.Contains(holders, holder) {
					holders = append(holders, holder)
				}
			}
		}
	}
	return holders
}

// scrub clears the bytes of removed values out of some stores' files.
func (e *erasure) scrub(ctx context.Context, holders []*store.Declaration) {
	for _, holder := range holders {
		opened, _ := e.lease.Store(holder) // The delete has reported a store that does not open.
		scrubber, ok := opened.(store.Scrubber)
		if !ok {
			continue
		}
		kept, err := scrubber.Scrub(ctx)
		e.fail("store "+holder.Name, err)
		for _, path := range kept {
			e.notef("%s belongs to a database that was moved away, like a backup", path)
		}
	}
}
