package redis

import (
	"context"

	goredis "github.com/redis/go-redis/v9"

	"github.com/recod/recod/internal/remote"
	"github.com/recod/recod/internal/store"
)

const writesPerCall = 128

func (d *database) Write(ctx context.Context, writes []store.Write) []store.Outcome {
	return remote.WriteBatch(ctx, remote.Batch[store.Write, store.Outcome]{
		Guard: d.guard, Operation: remote.Write, Items: writes, PerCall: writesPerCall,
		Server: func(w store.Write) string { return d.serverOf(w.Key) },
		Call: func(ctx context.Context, _ string, writes []store.Write) ([]store.Outcome, error) {
			commands, err := d.pipeline(ctx, func(pipe goredis.Pipeliner) {
				for _, w := range writes {
					queueWrite(ctx, pipe, w)
				}
			})
			outcomes := make([]store.Outcome, len(commands))
			for i, command := range commands {
				// Each answers with OK or 1 where it is done, and otherwise with nil or 0.
				answer := command.(*goredis.Cmd).Val()
				outcomes[i] = store.Outcome{Done: answer == "OK" || answer == int64(1), Err: ofKey(command.Err())}
			}
			return outcomes, err
		},
	})
}
