package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/sources/format"
	"github.com/recod/recod/value"
)

const defaultCounterKeep = 2_000

var (
	halfLifeOption = spec.Option{
		Name: "half_life", Is: spec.Duration,
		Doc: "makes it a counter, whose counts halve in this time; with forever, they never fade",
	}
	counterKeepOption = spec.Option{
		Name: "keep", Is: spec.Whole,
		Doc: "for a counter list: how many of its largest counts it keeps; by default " + strconv.Itoa(defaultCounterKeep),
	}
)

// declareCounterList makes the source a counter list if it has a half_life.
func (d *declaration) declareCounterList() {
	o := d.options
	switch {
	case o["half_life"] == nil:
		o["keep"].ReportError("only a counter list takes keep", "add half_life; or, for a history, give keep to its build or its event")
	case d.Schema.Type != value.ListType:
		o["half_life"].ReportError("only a list, or a number field of a record, can be a counter",
			"for a record, write fields: {NAME: {type: number, half_life: 7d}}")
	default:
		d.Schema = value.NewCounterList(readHalfLife(o), cmp.Or(o["keep"].Int(1, limit.CounterKeep), defaultCounterKeep))
	}
}

// declareCounterField makes a field a counter if it has a half_life.
func declareCounterField(field *value.Field, o spec.Options) {
	if o["half_life"] == nil {
		return
	}
	if field.Type != value.NumberType && field.Type != value.AnyType {
		o["half_life"].ReportError("only a number field can be a counter", "write type: number")
		return
	}
	o["default"].ReportError("a counter starts from 0, and takes no default", "remove it")
	if field.Required {
		o["required"].ReportError("a counter starts from 0, so it cannot be required", "remove it")
	}
	field.HalfLife = readHalfLife(o)
	field.HasDefault = true
}

// readHalfLife returns a half-life above 0 even after an error, so that the counter's uses cause no further errors.
func readHalfLife(o spec.Options) time.Duration {
	return max(o["half_life"].DurationOrForever(time.Second), time.Second)
}

// checkCounters checks each source that has counters against its storage, and against the sources that share its keys.
func (l *loader) checkCounters() {
	for _, s := range l.plan.Sources {
		if !s.Stored() || s.Schema == nil || !s.Schema.HasCounters() {
			continue
		}
		d := l.sources[s.Name]
		d.options["build"].ReportError("a counter is built from the log's events, and takes no method", "remove build, and add to the counter in an event")
		for _, tier := range s.Storage {
			if tier.Format.Kind != format.Native {
				d.name.ReportError(fmt.Sprintf("%s has counters, which the format %s cannot hold", s.Name, tier.Format.Kind),
					fmt.Sprintf("give it a tier in %s with no format", tier.Store.Name))
			}
		}
		for _, other := range l.plan.Sources {
			if other.Schema == nil || !other.SharesKeysWith(s) {
				continue
			}
			if !countAlike(s.Schema, other.Schema) {
				d.name.ReportError(fmt.Sprintf("%s reads the same keys as %s, with another half_life or keep", other.Name, s.Name),
					"declare the counter alike in both, or give each a key of its own")
			}
			s.CountsOnlyIfFound = s.CountsOnlyIfFound || slices.ContainsFunc(other.Schema.Fields, func(f value.Field) bool { return !f.IsCounter() })
		}
	}
}

// countAlike reports whether two schemas agree about each counter that both have.
func countAlike(a, b *value.Schema) bool {
	differs := func(f value.Field) bool {
		at := b.FieldIndex(f.Name)
		return at >= 0 && b.Fields[at].HalfLife != f.HalfLife
	}
	return a.HalfLife == b.HalfLife && a.Keep == b.Keep && !slices.ContainsFunc(a.Fields, differs)
}

// checkExpiries checks each source's `expires`, and gives it to the sources that have the same keys. Otherwise a write
// through one of those would make a key permanent.
func (l *loader) checkExpiries() {
	for _, s := range l.plan.Sources {
		n := l.sources[s.Name].options["expires"]
		if n == nil || !s.Stored() || s.Schema == nil {
			continue
		}
		expires := n.Duration(time.Second)
		if len(l.plan.ActionsOn(s)) == 0 {
			n.ReportError("only a source that events write can expire", "remove expires, or name "+s.Name+" in an event")
		}
		if i := slices.IndexFunc(s.Storage, func(t *plan.Tier) bool { return !t.Store.Expires }); i >= 0 {
			n.ReportError("the store "+s.Storage[i].Store.Name+" cannot expire keys", "remove expires, or use another store")
		}
		for _, other := range l.plan.Sources {
			if !other.SharesKeysWith(s) {
				continue
			}
			if other.Expires != 0 && other.Expires != expires {
				n.ReportError("another source with the same keys has a different expires", "give them the same")
			}
			other.Expires = expires
		}
	}
}
