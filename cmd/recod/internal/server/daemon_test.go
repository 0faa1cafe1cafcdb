package server

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/recod/recod/internal/testservers"
)

func freeAddress(t *testing.T) string {
	l, err := listen(t.Context(), "127.0.0.1:0", "")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	return l.Addr().String()
}

// statusAt returns the status of a GET, or 0 if there is no answer.
func statusAt(ctx context.Context, url string) int {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	return response.StatusCode
}

func TestADaemonThatIsBuildingAnIndexIsAliveButNotReadyAndCanStop(t *testing.T) {
	redis := testservers.For(t, testservers.Behind(testservers.Redis))
	scanning := make(chan struct{})
	markScanning := sync.OnceFunc(func() { close(scanning) })
	frozen, thaw := context.WithCancel(t.Context())
	defer thaw()
	redis.Tap(func(sent []byte) {
		if bytes.Contains(sent, []byte("\r\nscan\r\n")) {
			markScanning()
			<-frozen.Done()
		}
	})
	path := filepath.Join(t.TempDir(), "rules.yaml")
	rules := fmt.Sprintf(`
params: {id: text}
stores: {far: {type: redis, servers: %q, timeout: 1m}}
sources:
  video: {type: record, key: "v_{item.id}", fields: {vector: vector}, tiers: [far]}
  near: {nearest: video.vector, to: params.id}
scenes: {home: {recall: [near]}}`, redis.Address)
	if err := os.WriteFile(path, []byte(rules), 0o600); err != nil {
		t.Fatal(err)
	}
	c := Config{
		Rules: []string{path}, DataDir: t.TempDir(), Create: true, Listen: freeAddress(t), Admin: freeAddress(t),
		Logger: slog.New(slog.DiscardHandler), MaxRequests: 1,
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	ended := make(chan error, 1)
	go func() { ended <- Run(ctx, c) }()
	select {
	case <-scanning:
	case err := <-ended:
		t.Fatal("the daemon ended:", err)
	}

	for probe, want := range map[string]int{"/healthz": http.StatusOK, "/readyz": http.StatusServiceUnavailable} {
		if got := statusAt(ctx, "http://"+c.Admin+probe); got != want {
			t.Errorf("%s gives %d, want %d", probe, got, want)
		}
	}
	if conn, err := new(net.Dialer).DialContext(ctx, "tcp", c.Listen); err == nil {
		_ = conn.Close()
		t.Error("the public port is open")
	}
	stop()
	for deadline := time.Now().Add(10 * time.Second); statusAt(frozen, "http://"+c.Admin+"/healthz") != 0; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Error("the daemon waits for the build before it stops")
			break
		}
	}
	thaw() // Closing a store waits for the call that is under way.
	if err := <-ended; err != nil {
		t.Error(err)
	}
}
