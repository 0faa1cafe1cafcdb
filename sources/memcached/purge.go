package memcached

import (
	"context"

	"github.com/recod/recod/sources/store"
)

// Purge implements store.Purger. It removes the keys from every server, since a key can remain on a server that held
// it before the list of servers changed.
func (s *cluster) Purge(ctx context.Context, keys []store.Key) error {
	var changes []change
	for _, server := range s.addresses {
		for _, key := range keys {
			changes = append(changes, change{replica: &replica{key: storedName(key.Name), server: server}, command: remove})
		}
	}
	return store.FirstError(s.send(ctx, changes))
}
