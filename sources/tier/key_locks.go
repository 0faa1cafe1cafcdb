package tier

import (
	"context"
	"sync"
)

// keyLocks is a lock for each key. A lock takes memory only while it is held.
type keyLocks struct {
	held sync.Map // by key, a channel that is closed on unlocking
}

func (l *keyLocks) lock(ctx context.Context, key string) (unlock func(), err error) {
	mine := make(chan struct{})
	for {
		theirs, taken := l.held.LoadOrStore(key, mine)
		if !taken {
			return func() {
				l.held.Delete(key)
				close(mine)
			}, nil
		}
		select {
		case <-theirs.(chan struct{}):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
