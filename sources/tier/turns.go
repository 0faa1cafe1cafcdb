package tier

import (
	"context"
	"sync"
)

// turns is a lock for each key, which takes memory only while it is held.
type turns struct {
	held sync.Map // by key, a channel that is closed when its holder leaves
}

func (t *turns) await(ctx context.Context, key string) (leave func(), err error) {
	mine := make(chan struct{})
	for {
		theirs, taken := t.held.LoadOrStore(key, mine)
		if !taken {
			return func() { t.held.Delete(key); close(mine) }, nil
		}
		select {
		case <-theirs.(chan struct{}):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
