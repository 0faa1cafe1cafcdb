package counter

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/recod/recod/value"
)

// Pending holds a node's unwritten sums for the keys of one source. It is safe for concurrent use.
type Pending struct {
	lastSerial atomic.Uint64
	size       atomic.Int64
	shards     [32]shard
	// writing is held for reading during each write to storage, so that Drop can wait for the writes that are under way.
	writing sync.RWMutex
}

// shard has the keys that hash to it. Its lock also guards their open keySums.
type shard struct {
	writer uint64 // names the Pending's sums in receipts
	mu     sync.RWMutex
	keys   map[string]*Unwritten // by key part
}

// Unwritten is what a node had not yet written for one key, at one moment. A new Unwritten replaces it when its sums are
// sealed or written, so a reader that holds one misses no sums.
type Unwritten struct {
	// sealed are the sums that are being written, and no longer change. They stay until a write is known to have
	// succeeded. open takes the additions meanwhile. Either can be nil.
	sealed, open *keySums
	shard        *shard
}

// Sealed is the sums of one key that are ready to be written.
type Sealed struct {
	KeyPart string
	sums    *keySums
	writer  uint64
}

// NewPending returns a Pending with no sums.
func NewPending() *Pending {
	p := &Pending{}
	writer := rand.Uint64()
	for i := range p.shards {
		p.shards[i].writer = writer
		p.shards[i].keys = map[string]*Unwritten{}
	}
	return p
}

func (p *Pending) shardOf(hash uint64) *shard { return &p.shards[hash%uint64(len(p.shards))] }

// lock locks the shard of a key, and returns it.
func (p *Pending) lock(keyPart string) *shard {
	s := p.shardOf(value.Hash(keyPart))
	s.mu.Lock()
	return s
}

// Size returns the number of unwritten sums, of ids and of fields.
func (p *Pending) Size() int { return int(p.size.Load()) }

// Add applies an addition to a key's open sums.
func (p *Pending) Add(keyPart string, a Addition) {
	s := p.lock(keyPart)
	defer s.mu.Unlock()
	u := s.keys[keyPart]
	if u == nil || u.open == nil {
		opened := &Unwritten{open: &keySums{serial: p.nextSerial(), sums: make([]sum, 0, len(a.Names))}, shard: s}
		if u != nil {
			opened.sealed = u.sealed
		}
		u = opened
		s.keys[strings.Clone(keyPart)] = u
	}
	p.size.Add(int64(u.open.add(a)))
}

// nextSerial returns the time in microseconds, or more if that is needed to exceed the last serial.
func (p *Pending) nextSerial() uint64 {
	now := uint64(time.Now().UnixMicro())
	for {
		last := p.lastSerial.Load()
		if next := max(now, last+1); p.lastSerial.CompareAndSwap(last, next) {
			return next
		}
	}
}

// Get returns a key's unwritten sums, or nil. hash is value.Hash of the key part. Call Get before reading the stored value.
// Otherwise the sums could be written and dropped between the two reads, and be in neither.
func (p *Pending) Get(keyPart string, hash uint64) *Unwritten {
	s := p.shardOf(hash)
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.keys[keyPart]
}

// Frozen returns a copy of the sums that later additions do not change. u may be nil.
func (u *Unwritten) Frozen() *Unwritten {
	if u == nil || u.open == nil {
		return u
	}
	u.shard.mu.RLock()
	defer u.shard.mu.RUnlock()
	open := *u.open
	open.sums = slices.Clone(open.sums)
	open.index = maps.Clone(open.index)
	return &Unwritten{sealed: u.sealed, open: &open, shard: u.shard}
}

// SealAll returns the next sums to write for every key that has any.
func (p *Pending) SealAll() (all []Sealed) {
	for i := range p.shards {
		s := &p.shards[i]
		s.mu.Lock()
		for keyPart := range s.keys {
			sealed, _ := s.seal(keyPart)
			all = append(all, sealed)
		}
		s.mu.Unlock()
	}
	return all
}

// Seal returns the next sums to write for one key. ok is false if it has none. isLast is false if the key has later sums,
// which can be sealed only once these are written.
func (p *Pending) Seal(keyPart string) (_ Sealed, ok, isLast bool) {
	s := p.lock(keyPart)
	defer s.mu.Unlock()
	if s.keys[keyPart] == nil {
		return Sealed{}, false, true
	}
	sealed, isLast := s.seal(keyPart)
	return sealed, true, isLast
}

// seal returns a key's sealed sums, and seals its open sums if it has no others. The caller holds the shard's lock.
func (s *shard) seal(keyPart string) (_ Sealed, isLast bool) {
	u := s.keys[keyPart]
	if u.sealed == nil {
		u = &Unwritten{sealed: u.open, shard: s}
		s.keys[keyPart] = u
	}
	return Sealed{keyPart, u.sealed, s.writer}, u.open == nil
}

// Write passes to write those of the sealed sums that are still pending, and drops the sums that it returns. write must have
// stored those sums, and cleared their keys from the caches.
func (p *Pending) Write(sealed []Sealed, write func([]Sealed) (written []Sealed)) {
	p.writing.RLock()
	defer p.writing.RUnlock()
	sealed = slices.DeleteFunc(sealed, func(s Sealed) bool {
		u := p.Get(s.KeyPart, value.Hash(s.KeyPart))
		return u == nil || u.sealed != s.sums
	})
	for _, s := range write(sealed) {
		p.dropWritten(s)
	}
}

func (p *Pending) dropWritten(sealed Sealed) {
	s := p.lock(sealed.KeyPart)
	defer s.mu.Unlock()
	u := s.keys[sealed.KeyPart]
	if u == nil || u.sealed != sealed.sums { // Another goroutine has written the same sums.
		return
	}
	p.size.Add(-int64(len(u.sealed.sums)))
	if u.open == nil {
		delete(s.keys, sealed.KeyPart)
	} else {
		s.keys[sealed.KeyPart] = &Unwritten{open: u.open, shard: s}
	}
}

// Drop discards the sums of the keys for which chosen returns true. Once it returns, no write of those sums is under way.
func (p *Pending) Drop(chosen func(keyPart string) bool) {
	p.writing.Lock()
	defer p.writing.Unlock()
	for i := range p.shards {
		s := &p.shards[i]
		s.mu.Lock()
		for keyPart, u := range s.keys {
			if chosen(keyPart) {
				p.size.Add(-int64(u.sealed.size() + u.open.size()))
				delete(s.keys, keyPart)
			}
		}
		s.mu.Unlock()
	}
}

// Close returns an error if some sums were never written.
func (p *Pending) Close() error {
	if lost := p.Size(); lost > 0 {
		return fmt.Errorf("%d counts are lost, because they could not be added to storage", lost)
	}
	return nil
}
