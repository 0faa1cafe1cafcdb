package store

import (
	"context"
	"unique"

	"github.com/recod/recod/value"
)

// Query is how a tier reads data that a site keeps in its own tables. The texts are in the store's own language. Such a tier is
// never written.
//
// The Name of a key that has a Query is a key part, and its value is the key's rows, as JSON objects with a member for each column,
// one after another. A key that has no rows is absent.
type Query struct {
	// Rows is the query that Store.Read runs.
	Rows string
	// Keys is the query that Store.Scan runs. It is empty if the keys cannot be listed.
	Keys string
	// Keyed says that Rows takes key parts, and that its first column is a row's key part. Otherwise all its rows are one value,
	// which is found even if there are none.
	Keyed bool
}

// QueryRef refers to a Query. Two are equal if their queries are, and comparing them does not compare the texts.
// The zero QueryRef refers to none.
type QueryRef struct{ handle unique.Handle[Query] }

// Ref returns a reference to the query.
func (q Query) Ref() QueryRef { return QueryRef{unique.Make(q)} }

// IsSet reports whether r refers to a query.
func (r QueryRef) IsSet() bool { return r != QueryRef{} }

// Get returns the query that r refers to, or else the zero Query.
func (r QueryRef) Get() Query {
	if !r.IsSet() {
		return Query{}
	}
	return r.handle.Value()
}

// Describer is a Store whose tiers can have a Query.
type Describer interface {
	// Describe has the server check a query, and reads no rows. It returns the columns of Rows, without that of the key part.
	Describe(ctx context.Context, q Query) ([]QueryColumn, error)
}

// QueryColumn is one column of a Query's rows.
type QueryColumn struct {
	Name string
	// Type is the store's name for the column's type.
	Type string
	// Fills are the types of value that the column can be read as.
	Fills []value.Type
}
