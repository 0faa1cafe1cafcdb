package replay

import (
	"context"
	"errors"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/format"
	"github.com/recod/recod/sources/native"
	"github.com/recod/recod/sources/scratch"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/value"
)

// storage has the overlay in front of each real store.
type storage struct {
	overlays map[*store.Declaration]*overlay
}

// onScratch returns a copy of p with an overlay in front of each store. The overlays hide the keys that events write, and with
// hideBuilt also those that builds write. The copy has no Bloom filters and no shared caches, since filling one is a write.
func onScratch(p *plan.Plan, hideBuilt bool, now func() time.Time) (*plan.Plan, *storage) {
	isWritten := func(s *plan.Source) bool { return len(p.ActionsOn(s)) > 0 || hideBuilt && p.RecipeOf(s) != nil }
	all := &storage{map[*store.Declaration]*overlay{}}
	localCache := p.Stores[slices.IndexFunc(p.Stores, func(d *store.Declaration) bool { return d.Cache })]
	copied := p.WithTiers(func(s *plan.Source) {
		if !s.Stored() {
			return
		}
		original := p.Sources[s.Index]
		s.SharedCaches = nil
		s.Bloom = nil
		// The real stores are read once for each key. A cache knows nothing of the log's clock, so it cannot hold keys that expire.
		s.LocalCache = &plan.Cache{Store: localCache, TTL: plan.Forever, AbsentTTL: plan.Forever}
		if s.Expires > 0 {
			s.LocalCache = nil
		}
		s.Storage = nil
		for _, t := range original.Storage {
			o := all.overlayOf(t.Store, now)
			tier := *t
			tier.Store = o.declaration
			tier.BuildOutput = nil
			if isWritten(original) {
				o.hidden = append(o.hidden, hiddenTier{t, loadedFields(p, original, t, hideBuilt)})
			}
			if isWritten(original) || readsOneWrittenKey(p, t, isWritten) {
				tier.Format = format.Format{Kind: format.Native} // Scratch storage holds no collections.
			}
			s.Storage = append(s.Storage, &tier)
		}
	})
	return copied, all
}

// readsOneWrittenKey reports whether a tier has a single key, which a written source can produce.
func readsOneWrittenKey(p *plan.Plan, t *plan.Tier, isWritten func(*plan.Source) bool) bool {
	return len(t.Key.Placeholders) == 0 && slices.ContainsFunc(p.Sources, func(s *plan.Source) bool {
		return slices.ContainsFunc(s.Storage, t.Overlaps) && isWritten(s)
	})
}

// loadedFields returns the fields of a written source's records that are loaded, and that the replay therefore takes from the
// real records.
func loadedFields(p *plan.Plan, s *plan.Source, t *plan.Tier, hideBuilt bool) (names []string) {
	for _, other := range p.Sources {
		if !other.SharesKeysWith(s) || hideBuilt && other.Recipe != nil || t.Format.Kind != format.Native {
			continue
		}
		for _, f := range other.Schema.Fields {
			if !f.IsCounter() {
				names = append(names, f.Name)
			}
		}
	}
	return names
}

func (s *storage) overlayOf(from *store.Declaration, now func() time.Time) *overlay {
	if s.overlays[from] == nil {
		o := &overlay{Store: scratch.New(now), declaration: new(*from)}
		o.declaration.Abilities = o.Declaration(from.Name).Abilities
		o.declaration.Config = &store.Config{
			Identity: "scratch before " + from.Config.Identity,
			Open: func(env store.Environment) (store.Store, error) {
				o.configure(from.Config, env)
				return o, nil
			},
		}
		s.overlays[from] = o
	}
	return s.overlays[from]
}

func (s *storage) close() (err error) {
	for _, o := range s.overlays {
		if o.real != nil {
			err = errors.Join(err, o.real.Close())
		}
	}
	return err
}

// overlay is scratch storage in front of a real store. It takes every write, and reads from the real store the keys that it
// does not hide.
type overlay struct {
	*scratch.Store
	declaration *store.Declaration
	hidden      []hiddenTier

	open func() (store.Store, error) // opens the real store, once
	real store.Store                 // nil until then
}

// hiddenTier is a real tier whose keys start empty.
type hiddenTier struct {
	*plan.Tier
	// loaded are the fields that a record starts with, as the real store has them.
	loaded []string
}

// configure lets the overlay open the real store on first use. The log may be all that the rules need.
func (o *overlay) configure(config *store.Config, env store.Environment) {
	if o.open != nil {
		return
	}
	env.IfMissing = store.CreateOnWrite
	o.open = sync.OnceValues(func() (store.Store, error) {
		opened, err := config.Open(env)
		if err == nil {
			o.real = opened
		}
		return opened, err
	})
}

// hiding returns the hidden tier that can have a key, or nil.
func (o *overlay) hiding(key store.Key) *hiddenTier {
	for i := range o.hidden {
		if t := &o.hidden[i]; t.Column == key.Column && t.Key.CanProduce(key.Name) {
			return t
		}
	}
	return nil
}

// readsReal reports whether a key starts with anything that the real store has. recod's own keys describe the real data, so they do not.
func (o *overlay) readsReal(key store.Key) bool {
	t := o.hiding(key)
	return (t == nil || t.loaded != nil) && !o.declaration.Owns(key.Name)
}

// Read implements [store.Store].
func (o *overlay) Read(ctx context.Context, keys []store.Key, deliver func([]store.Answer)) {
	var answers []store.Answer
	o.Store.Read(ctx, keys, func(all []store.Answer) { answers = all })
	var missing []store.Key
	var positions []int
	for i, key := range keys {
		if !answers[i].Found && o.readsReal(key) {
			missing = append(missing, key)
			positions = append(positions, i)
		}
	}
	for i, result := range o.readReal(ctx, missing) {
		if t := o.hiding(missing[i]); t != nil && result.Found {
			result = o.copyLoaded(ctx, missing[i], result.Bytes, t.loaded)
		}
		answers[positions[i]].Result = result
	}
	deliver(answers)
}

func (o *overlay) readReal(ctx context.Context, keys []store.Key) []store.Result {
	if keys == nil {
		return nil
	}
	from, err := o.open()
	if err != nil {
		return slices.Repeat([]store.Result{{Err: err}}, len(keys))
	}
	return store.ReadAll(ctx, from, keys...)
}

var noFields = value.NewSchema(value.RecordType, nil)

// copyLoaded copies the loaded fields of a real record to scratch storage, and returns what the key then holds there.
func (o *overlay) copyLoaded(ctx context.Context, key store.Key, stored []byte, loaded []string) store.Result {
	empty := native.Append(nil, noFields, noFields.Absent)
	record, err := native.AppendFieldsOf(empty, stored, func(name string) bool { return slices.Contains(loaded, name) })
	if err != nil {
		return store.Result{Err: err}
	}
	o.Write(ctx, []store.Write{{Op: store.Swap, Key: key, Value: store.Value{Bytes: record}}})
	return store.ReadAll(ctx, o.Store, key)[0]
}

// Scan implements [store.Store]. It yields the keys of scratch storage, and then the real keys that Read would find.
func (o *overlay) Scan(ctx context.Context, prefix store.Key) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for key, err := range o.Store.Scan(ctx, prefix) {
			if !yield(key, err) {
				return
			}
		}
		hidesAll := func(t hiddenTier) bool {
			return t.loaded == nil && t.Column == prefix.Column && slices.Equal(t.Key.Literals, []string{prefix.Name, ""})
		}
		if slices.ContainsFunc(o.hidden, hidesAll) {
			return
		}
		from, err := o.open()
		if err != nil {
			yield("", err)
			return
		}
		for key, err := range from.Scan(ctx, prefix) {
			if (err != nil || o.readsReal(store.Key{Name: key, Place: prefix.Place})) && !yield(key, err) {
				return
			}
		}
	}
}
