package zookeeper_test

import (
	"context"
	"errors"
	"net"
	"strings"
	"testing"

	"github.com/recod/recod/internal/testservers"
	"github.com/recod/recod/sources/internal/zookeeper"
)

func lookupHost(ctx context.Context, host string) ([]string, error) {
	switch host {
	case "several.invalid":
		return []string{"::1", "127.0.0.1", "::1"}, nil // the server listens on the second alone
	case "slow.invalid":
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return nil, errors.New("no such host " + host)
}

func TestDialTriesEveryAddressOfEveryName(t *testing.T) {
	server := testservers.For(t, testservers.ZooKeeper)
	_, port, _ := net.SplitHostPort(server.Address)
	names := []string{"gone.invalid:" + port, "slow.invalid:" + port, "several.invalid:" + port}
	for range 12 { // the order is random
		session, err := zookeeper.DialWith(t.Context(), names, lookupHost)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := session.Get("/"); err != nil {
			t.Fatal(err)
		}
		session.Close()
	}

	server.Kill()
	_, err := zookeeper.DialWith(t.Context(), []string{names[0], server.Address}, lookupHost)
	if err == nil || !strings.Contains(err.Error(), "no such host gone.invalid") || !strings.Contains(err.Error(), "refused") {
		t.Errorf("the error does not name each cause: %v", err)
	}
}
