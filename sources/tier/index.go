package tier

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/changelog"
	"github.com/recod/recod/sources/nearest"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/value"
)

// indexReadTimeout is how long an index waits for one chunk of records.
const indexReadTimeout = 30 * time.Second

// changeLog returns the log of the writes to a tier.
func (l *Lease) changeLog(tier *plan.Tier) (*changelog.Log, error) {
	home, err := l.Store(tier.Store)
	if err != nil {
		return nil, err
	}
	prefix := fmt.Sprintf("%s%016x:", tier.Store.ChangeLogs(), tier.Hash())
	return hold(l, "change log", prefix+" in "+tier.Store.Identity(), func() (*changelog.Log, error) { return changelog.Open(home, prefix), nil })
}

// indexCopy returns the node's copy of an index. A copy outlives a reload that keeps what it reads.
func (l *Lease) indexCopy(p *plan.Plan, x *plan.VectorIndex) (*nearest.Copy, error) {
	from := nearest.Source{Declared: x}
	identity := fmt.Sprintf("index %s of %d", x.Name, x.Vector.Length)
	for i, record := range x.Records {
		fields := record.Fields
		if i == 0 { // A default must not put an item that has no vector in the index.
			fields = append(slices.Clip(fields), vectorField(x.Vector.Name))
		}
		u, err := l.fieldsOf(p.Sources[record.Source.Index], fields...)
		if err != nil {
			return nil, err
		}
		from.Records = append(from.Records, nearest.Records{Schema: u.source.Schema, Read: u.readInTime})
		if i == 0 {
			from.List = func(ctx context.Context) ([]string, error) { return u.listAll(ctx, p) }
		}
		identity += fmt.Sprint(" ", fingerprint(u.source))
		for _, tier := range u.source.Storage {
			identity += " in " + tier.Store.Identity()
			if tier.Query.IsSet() || tier.Build != 0 { // Neither the site's own writes nor a build's output has a log.
				continue
			}
			log, err := l.changeLog(tier)
			if err != nil {
				return nil, err
			}
			if !slices.Contains(from.Logs, log) {
				from.Logs = append(from.Logs, log)
			}
		}
	}
	env := l.pool.Environment
	env.Metrics = l.Metrics
	return hold(l, "index "+x.Name, identity, func() (*nearest.Copy, error) { return nearest.NewCopy(from, env), nil })
}

func vectorField(name string) value.Field {
	return value.Field{Name: name, Type: value.VectorType, Default: value.Zero(value.VectorType)}
}

// fieldsOf returns a reader of some fields of a source's records.
func (l *Lease) fieldsOf(s *plan.Source, fields ...value.Field) (uncached, error) {
	u, err := l.uncached(s)
	return u.withFields(fields...), err
}

func (u uncached) readInTime(ctx context.Context, keyParts []string) ([]*value.Cell, error) {
	ctx, cancel := context.WithTimeout(ctx, indexReadTimeout)
	defer cancel()
	return u.read(ctx, keyParts)
}

// listAll is like list, and fails unless every store can list its keys.
func (u uncached) listAll(ctx context.Context, p *plan.Plan) ([]string, error) {
	keyParts, complete, err := u.list(ctx, p)
	if err == nil && !complete {
		err = fmt.Errorf("the storage of %s: %w", u.source.Name, store.ErrCannotScan)
	}
	return keyParts, err
}

// Index returns the node's copy of one of the plan's indexes.
func (r *Reader) Index(x *plan.VectorIndex) *nearest.Copy { return r.indexes[x.Name] }

// BuildIndexes builds the indexes that the node does not have yet, and returns the errors of those that fail. Otherwise each is built
// when it is first searched.
func (r *Reader) BuildIndexes(ctx context.Context) (all error) {
	for _, x := range r.plan.Indexes { // all at once, so that the timeouts of stores that are down do not add up
		r.Index(x).Start()
	}
	for _, x := range r.plan.Indexes {
		_, err := r.Index(x).Await(ctx)
		all = errors.Join(all, err)
	}
	return all
}
