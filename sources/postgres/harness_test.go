package postgres_test

import (
	"os"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/recod/recod/internal/testservers"
	"github.com/recod/recod/sources/postgres"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/sources/store/storetest"
)

// stopShared stops the shared server, if a test has started it.
var stopShared = func() {}

var startShared = sync.OnceValues(func() (*testservers.Postgres, error) {
	dir, err := os.MkdirTemp("", "recod-postgres")
	if err != nil {
		return nil, err
	}
	server, err := testservers.PostgreSQL(dir)
	stopShared = func() {
		if err == nil {
			server.Kill()
		}
		os.RemoveAll(dir)
	}
	return server, err
})

type suite struct{ *testing.M }

func (s suite) Run() int {
	defer func() { stopShared() }()
	return s.M.Run()
}

func TestMain(m *testing.M) { goleak.VerifyTestMain(suite{m}) }

// lent is a server that outlives the test that uses it.
type lent struct{ *testservers.Postgres }

func (lent) Kill() {}

// shared returns the server of the tests that leave it running.
func shared(t testing.TB) *testservers.Postgres {
	return testservers.For(t, func(string) (lent, error) {
		server, err := startShared()
		return lent{server}, err
	}).Postgres
}

func newDatabase(t testing.TB) testservers.Database { return shared(t).NewDatabase(t) }

func open(t testing.TB, url string) store.Store {
	return storetest.Open(t, postgres.Kind(), "url: %q, timeout: 1m", url)
}

// via returns a URL of the shared server with another address, such as a proxy's.
func via(t testing.TB, url, address string) string {
	return strings.Replace(url, shared(t).Address, address, 1)
}

// asNewUser creates a user who has no rights, and returns that user's URL.
func asNewUser(t *testing.T, db testservers.Database, name string) string {
	db.SQL(t, "revoke create on schema public from public; drop role if exists "+name+"; create user "+name+" password '"+testservers.PostgresPassword+"'")
	return strings.Replace(db.URL, "//recod:", "//"+name+":", 1)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), testservers.PostgresPassword) {
		t.Errorf("the error is %v, want one with %q and no password", err, want)
	}
}

func expectSQL(t *testing.T, db testservers.Database, sql, want string) {
	t.Helper()
	if got := db.SQL(t, sql); got != want {
		t.Errorf("%s gives %q, want %q", sql, got, want)
	}
}
