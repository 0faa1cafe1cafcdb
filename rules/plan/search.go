package plan

import (
	"slices"
	"time"

	"github.com/recod/recod/value"
	"github.com/recod/recod/vectors"
)

// Search says how a source finds the items whose vectors are nearest to its Input.
type Search struct {
	Index *VectorIndex
	// Take is the most items to find.
	Take int
	// Where is a condition on the items, or nil. Its per-item sources are all in the Records of the Index.
	Where *Expr
}

// VectorIndex is what each node holds in memory for the searches of one vector field by one metric.
type VectorIndex struct {
	// Name is as in "video.vector by cosine".
	Name   string
	Vector value.Field
	Metric vectors.Metric
	// Records starts with the source that has the Vector. The others are sorted by name.
	Records []IndexedRecord
	// Refresh is how soon a node sees what recod writes. MaxAge is how soon it sees what other programs write.
	Refresh, MaxAge time.Duration
}

// IndexedRecord is a source of item records, with the fields that searches need of it for their `where`.
type IndexedRecord struct {
	Source *Source
	// Fields are sorted by name.
	Fields []value.Field
}

// Sources returns the sources of the index's Records.
func (x *VectorIndex) Sources() (all []*Source) {
	for _, r := range x.Records {
		all = append(all, r.Source)
	}
	return all
}

// ReadsQuery reports whether a query reads one of the index's Records. Only a rebuild then finds the changes to that record.
func (x *VectorIndex) ReadsQuery() bool {
	return slices.ContainsFunc(x.Sources(), func(s *Source) bool { return s.QueryTier() != nil })
}

// Locate returns the position of a source in Records, or -1. It also returns the position of a field in that record, or -1.
func (x *VectorIndex) Locate(s *Source, field string) (record, position int) {
	record = slices.IndexFunc(x.Records, func(r IndexedRecord) bool { return r.Source.Index == s.Index })
	if record < 0 {
		return -1, -1
	}
	return record, slices.IndexFunc(x.Records[record].Fields, func(f value.Field) bool { return f.Name == field })
}

// IsIndexed reports whether some index follows recod's writes to the keys of a tier.
func (p *Plan) IsIndexed(t *Tier) bool {
	if t.Query.IsSet() {
		return false
	}
	for _, x := range p.Indexes {
		for _, r := range x.Records {
			if slices.ContainsFunc(p.Sources[r.Source.Index].Storage, func(read *Tier) bool { return read.Location() == t.Location() }) {
				return true
			}
		}
	}
	return false
}

// IndexOn returns an index that searches a field of the records which s has, or nil.
func (p *Plan) IndexOn(s *Source, field string) *VectorIndex {
	for _, x := range p.Indexes {
		if x.Vector.Name == field && p.Sources[x.Records[0].Source.Index].SharesKeysWith(s) {
			return x
		}
	}
	return nil
}
