// Package store defines what tiers and Bloom filters need of a store, whatever its kind.
// Package storetest holds every kind to it.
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

// Store is a store in use. It is safe for concurrent use, and a read returns by the end of its
// context whatever the servers do.
type Store interface {
	// Read answers each key once. Answers come as their servers give them, so that a slow server
	// holds up only its own keys, and what is wrong with one key fails no other. Calls of deliver do
	// not overlap, and end before Read does.
	Read(ctx context.Context, keys []Key, deliver func([]Answer))
	// Write makes writes to distinct keys, each atomic by itself, and returns the outcome of each.
	// One that failed may have been made all the same. Their memory must not change afterwards.
	// A store may send a write again if its answer is lost, so a Swap or a Delete that is not Done may
	// have met its own result.
	Write(ctx context.Context, writes []Write) []Outcome
	// Scan yields the name of every key that starts with the prefix's and has a value throughout,
	// perhaps with repeats and keys of other shapes. It ends at its first error.
	Scan(ctx context.Context, prefix Key) iter.Seq2[string, error]
	// Fits returns why the store cannot hold a value, or nil. In a daemon it waits for no server.
	Fits(Key, Value) error
	Close() error
}

// Errors that callers tell apart.
var (
	ErrTooLarge   = errors.New("too large")
	ErrPartlyDown = errors.New("some of its servers do not answer")
	ErrDenied     = errors.New("access is denied")
	ErrOtherShape = errors.New("the key has another of Redis's types than the tier's format says; TYPE in redis-cli shows which")
	ErrCannotScan = errors.New("its keys cannot be listed")
)

// Key says where a value is.
type Key struct {
	Name string
	Place
}

// Place is the part of a key that its tier decides. A store ignores what it has no use for.
type Place struct {
	Column string // in HBase, as family:qualifier; empty for the store's own
	Shape  Shape
	// OneCopy is for a value that is better lost than out of date. memcached keeps it on its first
	// server alone, where it is found whatever replicas fail or servers are added.
	OneCopy bool
	// Cached marks an entry of a cache, where a false miss costs only a read of storage.
	Cached bool
}

// Shape is one of Redis's types.
type Shape uint8

// The shapes. A Plain value has Bytes, and the others have Members.
const (
	Plain     Shape = iota
	SortedSet       // the highest score first
	List
	Set
	Hash
)

// Value is what a key holds.
type Value struct {
	Bytes   []byte
	Members []Member
}

// Member is a field of a hash, an id with its score in decimal, or an id alone.
type Member struct{ Name, Value string }

// Result is a hit, a miss or a failure. Only a hit has a value, so its Bytes suit a Swap's Old.
type Result struct {
	Value
	Found bool
	Err   error
}

// Answer is the result for the key at a position of a read.
type Answer struct {
	At int
	Result
}

// Op is a kind of write.
type Op uint8

// The kinds of write.
const (
	Put  Op = iota
	Swap    // put a value, not empty, only if the key holds the old one or, where that is nil, nothing
	Delete
	// Prepend moves or adds its one member to the front of a SortedSet, List or Hash that exists, without
	// sending the rest. It gives the member FrontScore, and drops the last members beyond Keep.
	Prepend
)

// Write is a change to one key.
type Write struct {
	Op Op
	Key
	Value
	// What a Swap replaces, as a read gave it.
	Old        []byte
	OldMembers []Member
	// TTL, unless it is 0, lets the store forget a plain value after so long. It need not.
	TTL time.Duration
	// Keep is the most members that a Prepend leaves.
	Keep int
}

// FrontScore returns the score of an id that goes to the front of a list, given the highest of the others.
// It is the Unix time in the unit of that score: seconds, milliseconds, microseconds or nanoseconds.
// It is above the others even where clocks differ, since some formats keep no order but that of the scores.
func FrontScore(seconds, highest float64) float64 {
	wanted := seconds * spelling.UnitsPerSecond(highest)
	step := max(0.001, highest*1e-15) // a millisecond, or what a large score can still tell apart
	return max(wanted, min(highest+step, math.MaxFloat64))
}

// Outcome is how a write ended.
type Outcome struct {
	// Done is false for a Swap that found something else, a Delete that found nothing, and a Prepend
	// that is left to a Swap.
	Done bool
	Err  error
}

// Environment is what a store is opened in.
type Environment struct {
	DataDir string
	Metrics *metrics.Set
	Logger  *slog.Logger
	// IfMissing says what becomes of a store on disk that does not exist.
	IfMissing IfMissing
	// Node names the process to operators; empty for its host's name.
	Node string
	// Serving marks a process that goes on, and so keeps in DataDir what helps its next start.
	Serving bool
	// MaxValueBytes is the size of the largest value that the process has the memory to read, or 0 for any.
	MaxValueBytes int64
}

// IfMissing is what to do about a store that does not exist.
type IfMissing uint8

// The choices. Refusing keeps a mistyped path from passing for a site with no data.
const (
	Refuse IfMissing = iota
	Create
	CreateOnWrite // until then it reads as empty
)

// Warmer is something that has servers to connect to.
type Warmer interface {
	// Warm connects. Its error wraps ErrPartlyDown if some servers did answer,
	// and ErrDenied if they answer but refuse the store's user.
	Warm(ctx context.Context) error
}

// Warm connects a store, if it is a Warmer.
func Warm(ctx context.Context, s Store) error {
	if warmer, ok := s.(Warmer); ok {
		return warmer.Warm(ctx)
	}
	return nil
}

// Lister is a store whose keys can expire, and that lists them all in one pass.
type Lister interface {
	// List visits every key that has a value throughout, perhaps more than once. It ends at the first error.
	List(ctx context.Context, visit func(Listing) error) error
}

// Listing is a key as a Lister has it.
type Listing struct {
	Name    string
	Expires time.Time // zero for never
}

// Transactor is a store that can make any number of puts so that readers see all of them or none.
type Transactor interface {
	// PutAll changes nothing if the sequence yields an error. If a Swap finds another value than its old one,
	// PutAll goes through the sequence again, which must then read that value anew.
	PutAll(ctx context.Context, writes iter.Seq2[Write, error]) error
}

// Forgetful is a store that can lose its latest writes and keep earlier ones, as in a failover.
type Forgetful interface {
	// Epoch returns text that changes whenever that may have happened. SameEpoch compares two.
	Epoch(ctx context.Context) (string, error)
}

// Epoch returns that of a Forgetful store, and for any other, "".
func Epoch(ctx context.Context, s Store) (string, error) {
	if forgetful, ok := s.(Forgetful); ok {
		return forgetful.Epoch(ctx)
	}
	return "", nil
}

// Sharded is a store whose servers can each be lost, or lose their keys, unnoticed by the others.
type Sharded interface {
	// OnEachServer returns keys that start with name, of which each server is the first to hold one.
	OnEachServer(ctx context.Context, name string) []Key
}

// OnEachServer returns the keys of a Sharded store, and for any other, name alone.
func OnEachServer(ctx context.Context, s Store, name string) []Key {
	if sharded, ok := s.(Sharded); ok {
		return sharded.OnEachServer(ctx, name)
	}
	return []Key{{Name: name}}
}

// ReadAll returns the result for each key.
func ReadAll(ctx context.Context, s Store, keys ...Key) []Result {
	results := make([]Result, len(keys))
	s.Read(ctx, keys, Gather(results))
	return results
}

// Gather returns what delivers a read's answers to their places in results.
func Gather(results []Result) func([]Answer) {
	return func(answers []Answer) {
		for _, a := range answers {
			results[a.At] = a.Result
		}
	}
}

// SwapOf returns a Swap of what a read of a key gave, which has yet to be given its value.
func SwapOf(key Key, held Result) Write {
	w := Write{Op: Swap, Key: key, Old: held.Bytes, OldMembers: held.Members}
	if held.Found && held.Bytes == nil {
		w.Old = []byte{}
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

// Pair is a key with its value in the native format.
type Pair struct {
	Key   string
	Value []byte
	// Omitted has the positions in the schema of the fields that the pair leaves as stored. It is nil for none.
	Omitted []int
}
