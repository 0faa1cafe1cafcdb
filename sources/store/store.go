// Package store is the contract between recod and its stores. A Kind tells the rule loader how to configure
// a store and what the store can do. A Store is what tiers and Bloom filters read and write.
// Package storetest has the conformance suite.
package store

import (
	"context"
	"errors"
	"iter"
	"log/slog"
	"math"
	"time"

	"github.com/recod/recod/internal/metrics"
	"github.com/recod/recod/internal/spelling"
)

// Store is an open store. It is safe for concurrent use, and a read returns by the end of its context
// whatever the servers do. A driver implements Read, Write and Close, and embeds Defaults for the rest.
type Store interface {
	// Read answers each key once, through deliver. Answers are delivered as their servers give them, so a
	// slow server delays only its own keys, and an error for one key fails no other key.
	// Calls of deliver do not overlap, and all end before Read returns.
	Read(ctx context.Context, keys []Key, deliver func([]Answer))
	// Write applies writes to distinct keys, and returns the outcome of each. Each write is atomic by itself.
	// A write that failed may still have been applied. The caller must not change the writes' memory afterwards.
	// A store may send a write again if the answer is lost, so a Swap or a Delete that is not Done may
	// have found the result of its own first attempt.
	Write(ctx context.Context, writes []Write) []Outcome
	Close() error

	// Scan yields the name of every key that starts with prefix.Name and has a value for the whole scan.
	// It may repeat keys, and yield keys of other shapes. It ends at its first error. See Abilities.Scans.
	Scan(ctx context.Context, prefix Key) iter.Seq2[string, error]
	// List visits every key that has a value for the whole listing, with its expiry, in one pass over the store.
	// It may repeat keys. It ends at its first error. See Abilities.Lists.
	List(ctx context.Context, visit func(Listing) error) error
	// PutAll applies any number of puts and swaps so that readers see all of them or none. It changes nothing if
	// the sequence yields an error. If a Swap does not find its old value, PutAll iterates over the sequence
	// again, and the sequence must then read that value again. See Abilities.Transactions.
	PutAll(ctx context.Context, writes iter.Seq2[Write, error]) error
	// Fits returns the reason why the store cannot hold a value, or nil. In a daemon it waits for no server.
	Fits(Key, Value) error
	// Warm connects to the store's servers. Its error wraps ErrPartlyDown if some servers did answer,
	// and ErrDenied if they answer but refuse the store's user.
	Warm(ctx context.Context) error
	// Epoch returns text that changes whenever the store may have lost its latest writes and kept earlier
	// ones, as in a failover. SameEpoch compares two epochs.
	Epoch(ctx context.Context) (string, error)
	// OnEachServer returns one key for each server that can be lost unnoticed by the others. Each key starts
	// with name, and its server is the first to hold it.
	OnEachServer(ctx context.Context, name string) []Key
}

// WarmKey is the key that Store.Warm reads, if it has to read one. Nothing writes this key.
const WarmKey = "recod:warm"

// Errors that a Store returns or wraps, and that callers test for with errors.Is.
var (
	ErrTooLarge   = errors.New("too large")
	ErrPartlyDown = errors.New("some of its servers do not answer")
	ErrDenied     = errors.New("access is denied")
	ErrOtherShape = errors.New("the key's data type does not match the tier's format")
	ErrCannotScan = errors.New("its keys cannot be listed")
)

// Key says where a value is in a store.
type Key struct {
	Name string
	Place
}

// Place is the part of a Key that the tier decides. A store ignores the fields that it has no use for.
type Place struct {
	// Column chooses among the values of a key, as Config.Column returned it. Empty means the store's default.
	Column string
	// Query, if it is set, reads the value from the site's own tables. Column then differs for each query.
	Query QueryRef
	Shape Shape
	// OneCopy marks a value that is better lost than out of date. A replicated store keeps such a value on its
	// first server alone, where it is found even if replicas fail or servers are added.
	OneCopy bool
	// Cached marks an entry of a cache, for which a false miss or a lost fill costs only a read of storage.
	Cached bool
}

// Shape is the data structure in which a store keeps a value.
type Shape uint8

// The shapes. A Plain value has Bytes. The others are collections, which have Members and need Abilities.Shapes.
const (
	Plain     Shape = iota
	SortedSet       // the highest score first
	List
	Set
	Hash
)

// Value is what a key holds: Bytes or Members, depending on the key's Shape.
type Value struct {
	Bytes   []byte
	Members []Member
}

// Member is an element of a collection: a field of a hash, an id with its score in decimal, or an id alone.
type Member struct{ Name, Value string }

// Result is the outcome of reading one key: a hit, a miss or a failure.
// Only a hit has a value, so Bytes can be passed on as a Swap's Old.
type Result struct {
	Value
	Found bool
	Err   error
}

// Answer is the Result for one key of a Read.
type Answer struct {
	At int // the key's position in the Read
	Result
}

// Op is a kind of write.
type Op uint8

// The kinds of write.
const (
	// Put stores a value.
	Put Op = iota
	// Swap stores a value, which must not be empty, only if the key holds the Write's old value.
	// If the old value is nil, the key must be absent.
	Swap
	// Delete removes a key.
	Delete
	// Prepend moves or adds one member to the front of an existing SortedSet, List or Hash, without
	// sending the other members. It scores the member with FrontScore, and drops the members beyond Keep.
	Prepend
)

// Write is a change to one key.
type Write struct {
	Op Op
	Key
	Value
	// Old and OldMembers are the value that a Swap replaces, as a read returned it.
	Old        []byte
	OldMembers []Member
	// TTL, unless it is 0, is how long the key lives after this write. Only a store with Abilities.Expires must
	// honour it, and only for a key that is not Cached. A write that is not Done leaves the key's expiry as it was.
	TTL time.Duration
	// Keep is the most members that a Prepend leaves.
	Keep int
}

// FrontScore returns the score for an id that goes to the front of a list, given the list's highest other score.
// The result is the Unix time in that score's unit: seconds, milliseconds, microseconds or nanoseconds.
// It is above the other scores even if clocks differ, because some formats are ordered by score alone.
func FrontScore(seconds, highest float64) float64 {
	wanted := seconds * spelling.UnitsPerSecond(highest)
	step := max(0.001, highest*1e-15) // a millisecond, or the least step that a large float64 can still take
	return max(wanted, min(highest+step, math.MaxFloat64))
}

// Outcome is how a Write ended.
type Outcome struct {
	// Done is false for a Swap that found another value, for a Delete that found nothing, and for a Prepend
	// that the caller must do with a Swap instead.
	Done bool
	Err  error
}

// Listing is one key as Store.List reports it.
type Listing struct {
	Name    string
	Expires time.Time // zero for never
}

// Environment is what the process gives to the stores that it opens.
type Environment struct {
	DataDir string
	Metrics *metrics.Set
	Logger  *slog.Logger
	// IfMissing says what to do if a store on disk does not exist.
	IfMissing IfMissing
	// Node is the name by which operators know the process. Empty means the host's name.
	Node string
	// Serving marks a long-running process, which saves state in DataDir to help its next start.
	Serving bool
	// MaxValueBytes is the size of the largest value that the process has the memory to read, or 0 for no limit.
	MaxValueBytes int64
}

// IfMissing says what to do if a store on disk does not exist.
type IfMissing uint8

// The choices for a store that does not exist.
const (
	// Refuse fails to open the store, so that a mistyped path does not look like a site with no data.
	Refuse IfMissing = iota
	// Create creates the store at once.
	Create
	// CreateOnWrite creates the store at its first write. Until then the store reads as empty.
	CreateOnWrite
)

// ReadAll reads keys, and returns their results in the same order.
func ReadAll(ctx context.Context, s Store, keys ...Key) []Result {
	results := make([]Result, len(keys))
	s.Read(ctx, keys, Gather(results))
	return results
}

// Gather returns a deliver function for Store.Read that puts each answer at its position in results.
func Gather(results []Result) func([]Answer) {
	return func(answers []Answer) {
		for _, a := range answers {
			results[a.At] = a.Result
		}
	}
}

// SwapOf returns a Swap that replaces what a read of the key returned. The caller sets the new Value.
func SwapOf(key Key, held Result) Write {
	w := Write{Op: Swap, Key: key, Old: held.Bytes, OldMembers: held.Members}
	if held.Found && held.Bytes == nil {
		w.Old = []byte{} // nil would mean that the key is absent
	}
	return w
}

// FirstError returns the error of the first write that failed, or nil.
func FirstError(outcomes []Outcome) error {
	for _, o := range outcomes {
		if o.Err != nil {
			return o.Err
		}
	}
	return nil
}

// FailedScan returns a scan that ends at once with err.
func FailedScan(err error) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) { yield("", err) }
}

// Pair is a key of a source, with its value in the native format.
type Pair struct {
	Key   string
	Value []byte
	// Omitted has the schema positions of the fields that keep their stored values. It is nil if there are none.
	Omitted []int
}
