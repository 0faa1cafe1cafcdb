package redis

import (
	"bytes"
	"sync"
	"testing"

	"github.com/recod/recod/internal/testservers"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/sources/store/storetest"
)

func TestDeadTLSConnectionsFailNoCall(t *testing.T) {
	t.Parallel()
	file := certificate(t)
	server := testservers.For(t, func(dir string) (*testservers.Process, error) { return testservers.SecureRedis(dir, "pw", file, file) })
	s := storetest.Open(t, Kind(), "servers: %q, timeout: 1m, password: pw, tls: {ca: %[2]q, cert: %[2]q, key: %[2]q}", server.Address, file)
	client := s.(*database).client
	const pooled = 8
	var all sync.WaitGroup
	for range pooled {
		all.Go(func() {
			pipe := client.Pipeline()
			pipe.Do(t.Context(), "blpop", "never", 0.5) // which holds its connection, so that each gets one
			_, _ = pipe.Exec(t.Context())
		})
	}
	all.Wait()
	if err := server.Restart(); err != nil {
		t.Fatal(err)
	}
	for range pooled {
		storetest.Expect(t, s, "k", "absent")
	}
	storetest.Write(t, s, storetest.Put("k", "x"))
	if got := client.Info(t.Context(), "stats").Val(); len(infoFields(got)["total_connections_received"]) != 1 {
		t.Errorf("live connections were not reused:\n%s", got)
	}
}

func TestACallWhoseAnswerIsLostIsSentAgainHarmlessly(t *testing.T) {
	t.Parallel()
	server := testservers.For(t, testservers.Behind(testservers.Redis))
	s := storetest.Open(t, Kind(), "servers: %q, timeout: 1m", server.Address)
	hangUpOn := func(command string) {
		var once sync.Once
		server.Tap(func(sent []byte) {
			if bytes.Contains(sent, []byte(command)) {
				once.Do(func() { // the server still gets it
					server.Cut(true)
					server.Cut(false)
				})
			}
		})
	}
	key := store.Key{Name: "k", Place: store.Place{Shape: store.List}}
	storetest.Write(t, s, collection(key, "b c"))
	event := collection(key, "a")
	event.Op = store.Prepend
	event.Keep = 3
	hangUpOn("eval")
	storetest.Write(t, s, event)
	hangUpOn("lrange")
	if got := idsOf(t, s, key); got != "a b c" {
		t.Errorf("the list has %q", got)
	}
}
