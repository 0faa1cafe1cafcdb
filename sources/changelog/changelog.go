// Package changelog keeps, in a store, the key parts that were lately written in one tier. A node that holds a copy of the tier's
// values reads it, and then reads only those keys again. docs/formats.md specifies its keys.
//
// The log is a run of numbered pages. The header is the last page. A writer changes it by compare-and-swap, after copying it to a key
// of its own if it is full. Every writer copies the same content, so they cannot undo each other's work.
package changelog

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/recod/recod/sources/internal/retry"
	"github.com/recod/recod/sources/store"
)

const (
	formatVersion = 1
	// keptPages is how many earlier pages have keys. Each page overwrites the one that many before it.
	keptPages = 64
	// A page is full at fullBytes. One write can add up to batchBytes to it.
	fullBytes, batchBytes = 4 << 10, 256 << 10
)

// MostKeys is the most key parts that are worth listing at once. Past that, a writer calls [Log.Reset].
const MostKeys = 100_000

// page is the header, or an earlier page.
type page struct {
	Version int `json:"version"`
	// Log is random, and tells a log from one that was lost.
	Log    string `json:"log"`
	Number int    `json:"page"`
	// First is the number of the page that followed the last reset.
	First    int      `json:"first"`
	KeyParts []string `json:"keys"`
}

// Position is a point in a log. The zero Position is the start.
type Position struct {
	log          string
	page, offset int
}

func (p page) end() Position { return Position{p.Log, p.Number, len(p.KeyParts)} }

// Log is one change log. It is safe for concurrent use.
type Log struct {
	home   store.Store
	prefix string

	writing sync.Mutex // held while a batch is written
	mu      sync.Mutex
	waiting *batch // takes the key parts that arrive meanwhile
}

// batch is the key parts that several callers append with one swap.
type batch struct {
	keyParts []string
	written  bool
	err      error
}

// Open returns the log whose keys start with a prefix.
func Open(home store.Store, prefix string) *Log { return &Log{home: home, prefix: prefix} }

// Close does nothing. It lets a pool hold the log.
func (*Log) Close() error { return nil }

func (l *Log) headerKey() store.Key { return store.Key{Name: l.prefix + "header"} }

func (l *Log) pageKey(number int) store.Key {
	return store.Key{Name: l.prefix + strconv.Itoa(number%keptPages)}
}

func (l *Log) pageKeys() []store.Key {
	keys := make([]store.Key, keptPages)
	for number := range keys {
		keys[number] = l.pageKey(number)
	}
	return keys
}

// decode returns the page that a key holds. A page that is absent or damaged has no Log, since a log can always start again.
func decode(held store.Result) (p page, _ error) {
	if !held.Found {
		return p, held.Err
	}
	err := json.Unmarshal(held.Bytes, &p)
	if p.Version > formatVersion {
		return p, fmt.Errorf("the change log is in format %d, and this recod reads format %d: use a newer recod", p.Version, formatVersion)
	}
	if err != nil || p.Log == "" || p.First < 0 || p.Number < p.First {
		p = page{}
	}
	return p, nil
}

// End returns the position after the last change.
func (l *Log) End(ctx context.Context) (Position, error) {
	header, err := decode(store.ReadAll(ctx, l.home, l.headerKey())[0])
	return header.end(), err
}

// Since returns the key parts that were written after a position, perhaps with repeats, and the position after them. If the log no
// longer has them all, it returns those that it has. Then complete is false, and any other key may have changed too.
func (l *Log) Since(ctx context.Context, from Position) (keyParts []string, end Position, complete bool, _ error) {
	header, err := decode(store.ReadAll(ctx, l.home, l.headerKey())[0])
	if err != nil {
		return nil, from, false, err
	}
	oldest := max(header.First, header.Number-keptPages)
	isSameLog := from.log == "" || from.log == header.Log
	complete = isSameLog && oldest <= from.page && from.page <= header.Number
	if !complete {
		from = Position{page: oldest}
	}
	for turned := range header.Number - from.page + 1 {
		number := from.page + turned
		p := header
		if number < header.Number {
			p, err = decode(store.ReadAll(ctx, l.home, l.pageKey(number))[0])
		}
		switch {
		case err != nil:
			return nil, from, false, err
		case p.Log != header.Log || p.Number != number: // The page was lost or overwritten.
			complete = false
		case from.offset > len(p.KeyParts): // The store has gone back to an earlier state.
			complete = false
			keyParts = append(keyParts, p.KeyParts...)
		default:
			keyParts = append(keyParts, p.KeyParts[from.offset:]...)
		}
		from.offset = 0
	}
	return keyParts, header.end(), complete, nil
}

// Append notes that some keys have been written. Concurrent calls share their writes.
func (l *Log) Append(ctx context.Context, keyParts []string) error {
	l.mu.Lock()
	if l.waiting == nil {
		l.waiting = &batch{}
	}
	b := l.waiting
	b.keyParts = append(b.keyParts, keyParts...)
	l.mu.Unlock()

	l.writing.Lock()
	defer l.writing.Unlock()
	if !b.written {
		l.mu.Lock()
		l.waiting = nil
		l.mu.Unlock()
		b.err = l.appendAll(ctx, b.keyParts)
		b.written = true
	}
	return b.err
}

func (l *Log) appendAll(ctx context.Context, keyParts []string) error {
	for len(keyParts) > 0 {
		count := 0
		for size := 0; count < len(keyParts) && size < batchBytes; count++ {
			size += len(keyParts[count]) + len(`"",`)
		}
		if err := l.change(ctx, func(header *page, held []byte) error { return l.extend(ctx, header, held, keyParts[:count]) }); err != nil {
			return err
		}
		keyParts = keyParts[count:]
	}
	return nil
}

// extend adds key parts to the header, which is stored as held. It first turns the page if that is full.
func (l *Log) extend(ctx context.Context, header *page, held []byte, keyParts []string) (err error) {
	if len(held) >= fullBytes {
		err = l.home.Write(ctx, []store.Write{{Key: l.pageKey(header.Number), Value: store.Value{Bytes: held}}})[0].Err
		header.Number++
		header.KeyParts = nil
	}
	header.KeyParts = append(header.KeyParts, keyParts...)
	return err
}

// Reset notes that any key may have changed, and removes every key part from the log.
func (l *Log) Reset(ctx context.Context) error {
	err := l.change(ctx, func(header *page, _ []byte) error {
		header.Number++
		header.First = header.Number
		header.KeyParts = nil
		return nil
	})
	if err != nil {
		return err
	}
	return store.FirstError(l.home.Write(ctx, store.Deletes(l.pageKeys())))
}

// MayName reports whether the store may hold a chosen key part in the log. It also looks in the pages that a failed Reset has left.
func (l *Log) MayName(ctx context.Context, chosen func(keyPart string) bool) bool {
	// The header is read first, because a writer moves key parts from there to a page.
	for _, keys := range [][]store.Key{{l.headerKey()}, l.pageKeys()} {
		for _, held := range store.ReadAll(ctx, l.home, keys...) {
			p, err := decode(held)
			isDamaged := held.Found && p.Log == ""
			if err != nil || isDamaged || slices.ContainsFunc(p.KeyParts, chosen) {
				return true
			}
		}
	}
	return false
}

// change edits the header by compare-and-swap.
func (l *Log) change(ctx context.Context, edit func(header *page, held []byte) error) error {
	for range retry.Attempts(ctx, time.Millisecond, 50*time.Millisecond) {
		held := store.ReadAll(ctx, l.home, l.headerKey())[0]
		header, err := decode(held)
		if header.Log == "" {
			header = page{Version: formatVersion, Log: rand.Text()}
		}
		if err == nil {
			err = edit(&header, held.Bytes)
		}
		if err != nil {
			return err
		}
		swap := store.SwapOf(l.headerKey(), held)
		swap.Bytes, _ = json.Marshal(header) // It has only numbers and texts.
		if outcome := l.home.Write(ctx, []store.Write{swap})[0]; outcome.Done || outcome.Err != nil {
			return outcome.Err
		}
	}
	return fmt.Errorf("other writers kept changing the change log: %w", ctx.Err())
}
