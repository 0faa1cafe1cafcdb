package store

import (
	"context"
	"iter"
)

// A supplied store has none of the optional abilities.

func (*supplied) List(ctx context.Context, visit func(Listing) error) error {
	return Defaults{}.List(ctx, visit)
}

func (*supplied) PutAll(ctx context.Context, writes iter.Seq2[Write, error]) error {
	return Defaults{}.PutAll(ctx, writes)
}

func (*supplied) Warm(ctx context.Context) error { return Defaults{}.Warm(ctx) }

func (*supplied) Epoch(ctx context.Context) (string, error) { return Defaults{}.Epoch(ctx) }

func (*supplied) OnEachServer(ctx context.Context, name string) []Key {
	return Defaults{}.OnEachServer(ctx, name)
}
