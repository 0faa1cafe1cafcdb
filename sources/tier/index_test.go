package tier

import (
	"context"
	"testing"
	"time"

	"github.com/recod/recod/sources/nearest"
)

// twoIndexes have their records in different stores, and never poll during a test.
const twoIndexes = `
sources:
  ad: {type: record, key: "ad_{item.id}", fields: {vector: vector}, tiers: [warehouse]}
  video: {type: record, key: "v_{item.id}", fields: {vector: vector}, tiers: [embedded]}
  ads: {nearest: ad.vector, to: params.id, refresh: 1h}
  videos: {nearest: video.vector, to: params.id, refresh: 1h}
scenes:
  home: {recall: [ads, videos]}`

const twoVectors = "key,vector\na,\"[1,0]\"\nb,\"[0,1]\"\n"

func (n *node) index(source string) *nearest.Copy {
	return n.reader.Index(n.plan.IndexOn(n.source(source), "vector"))
}

func (n *node) awaitVectors(source string, want int) {
	n.t.Helper()
	for deadline := time.Now().Add(10 * time.Second); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		if snapshot := n.index(source).Current(); snapshot != nil && snapshot.Len() == want {
			return
		}
	}
	n.t.Errorf("the index of %s never had %d vectors", source, want)
}

func TestAWriteWaitsOnlyForItsOwnIndexesAndNotForLong(t *testing.T) {
	s := newSite(t, twoIndexes)
	n := s.node()
	n.load("ad", twoVectors)
	n.load("video", twoVectors)
	must(t, n.reader.BuildIndexes(t.Context()))
	remove := func(source string) {
		ctx, cancel := context.WithTimeout(t.Context(), 10*catchUpTimeout)
		defer cancel()
		w, err := NewNodeWriter(n.plan, n.source(source), n.reader, n.lease)
		must(t, err)
		must(t, w.Remove(ctx, "a"))
		if ctx.Err() != nil {
			t.Errorf("a write to %s waited for as long as its caller did", source)
		}
	}

	n.load("ad", "key,vector\nslow,\"[1,1]\"\nc,\"[1,1]\"\n")
	held, release := stall(s.warehouse, "ad_slow")
	remove("video")
	n.awaitVectors("video", 1)
	select {
	case <-held:
		t.Error("a write of a video had the index of ads catch up")
	default:
	}

	remove("ad")
	release()
	n.awaitVectors("ad", 3) // The read goes on without the writer.
}

func TestAnErasureResetsALogOnlyIfItDeletesAKeyOrTheLogNamesOne(t *testing.T) {
	n := newSite(t, twoIndexes).node()
	n.load("video", twoVectors)
	w := n.writer("video")
	_, err := w.Delete(t.Context(), []string{"a"})
	must(t, err)
	eraser, err := NewEraser(n.plan, n.source("video"), n.lease)
	must(t, err)
	for _, step := range []struct {
		id, why string
		resets  bool
	}{
		{"nobody", "was never stored", false},
		{"a", "is only in the log", true},
		{"b", "is only in storage", true},
		{"b", "is erased already", false},
	} {
		before, err := w.logs[0].End(t.Context())
		must(t, err)
		_, err = eraser.Delete(t.Context(), []string{step.id}, func(keyPart string) bool { return keyPart == step.id })
		must(t, err)
		after, err := w.logs[0].End(t.Context())
		must(t, err)
		if wasReset := after != before; wasReset != step.resets {
			t.Errorf("erasing a key that %s resets the log: %v", step.why, wasReset)
		}
	}
}

func TestAnIndexIsBuiltWhileAnotherWaitsForItsStore(t *testing.T) {
	s := newSite(t, twoIndexes)
	n := s.node()
	n.load("video", twoVectors)
	_, release := stall(s.warehouse, "header")
	built := make(chan error)
	go func() { built <- n.reader.BuildIndexes(t.Context()) }()
	n.awaitVectors("video", 2)
	release()
	must(t, <-built)
}
