package postgres_test

import (
	"bytes"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"iter"
	mathrand "math/rand/v2"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/recod/recod/internal/testservers"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/sources/postgres"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/sources/store/storetest"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	storetest.Run(t, postgres.Kind(), open(t, newDatabase(t).URL))
}

func TestConformanceThroughPgBouncer(t *testing.T) {
	t.Parallel()
	bouncer := testservers.For(t, shared(t).PgBouncer)
	s := open(t, via(t, newDatabase(t).URL, bouncer.Address))
	storetest.Run(t, postgres.Kind(), s)
	for _, text := range []string{"first", "second", "third"} {
		must(t, s.PutAll(t.Context(), sequence(storetest.Put("loaded", text))))
		storetest.Expect(t, s, "loaded", text)
	}
}

func TestOutages(t *testing.T) {
	t.Parallel()
	server := testservers.For(t, testservers.PostgreSQL)
	s := storetest.Open(t, postgres.Kind(), "url: %q, timeout: 1s", server.URL)
	patient := open(t, server.URL)
	storetest.Write(t, patient, storetest.Put("kept", "x"))
	before, err := patient.Epoch(t.Context())
	must(t, err)
	storetest.RunOutages(t, s, server.Process)
	storetest.Expect(t, patient, "kept", "x") // on a connection that has died
	expectEpoch := func(same bool) {
		t.Helper()
		if after, err := patient.Epoch(t.Context()); err != nil || store.SameEpoch(before, after) != same {
			t.Errorf("the epoch went from %q to %q, %v", before, after, err)
		}
	}
	expectEpoch(true)

	server.SQL(t, "copy (select) to program 'cat >standby.signal'")
	must(t, server.Restart())
	expectEpoch(true)
	storetest.Expect(t, patient, "kept", "x")
	expectError(t, patient.Write(t.Context(), []store.Write{storetest.Put("kept", "y")})[0].Err, "read-only")
	server.SQL(t, "select pg_promote()")
	expectEpoch(false)
}

func sequence(writes ...store.Write) iter.Seq2[store.Write, error] {
	return func(yield func(store.Write, error) bool) {
		for _, w := range writes {
			if !yield(w, nil) {
				return
			}
		}
	}
}

func swap(name string, old []byte, text string) store.Write {
	w := storetest.Put(name, text)
	w.Op = store.Swap
	w.Old = old
	return w
}

func TestNodesCreateTheTableAtOnce(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	var all sync.WaitGroup
	for i := range 8 {
		s := open(t, db.URL)
		all.Go(func() {
			if err := s.Write(t.Context(), []store.Write{storetest.Put(fmt.Sprint(i), "x")})[0].Err; err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	expectSQL(t, db, "select count(*) from recod_store", "8")
}

func TestOnlyAWriteCreatesTheTable(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	s := open(t, db.URL)
	reader := open(t, asNewUser(t, db, "reader"))
	for _, s := range []store.Store{s, reader} {
		must(t, s.Warm(t.Context()))
		_, err := s.Epoch(t.Context())
		must(t, err)
		storetest.Expect(t, s, "k", "absent")
		must(t, s.List(t.Context(), func(l store.Listing) error { return errors.New("it lists " + l.Name) }))
		storetest.Write(t, s, storetest.Delete("k"))
	}
	probe := []store.Write{swap("k", []byte("old"), "new")}
	must(t, s.Write(t.Context(), probe)[0].Err)
	expectError(t, reader.Write(t.Context(), probe)[0].Err, "may not create it")
	expectError(t, reader.Write(t.Context(), []store.Write{storetest.Put("k", "x")})[0].Err, "could not be created: ERROR: permission denied")
	expectSQL(t, db, "select count(*) from pg_tables where schemaname = 'public'", "0")

	storetest.Write(t, s, storetest.Put("k", "x"))
	db.SQL(t, "grant select on recod_store to reader")
	storetest.Expect(t, reader, "k", "x")
	db.SQL(t, "drop table recod_store")
	expectError(t, store.ReadAll(t.Context(), s, store.Key{Name: "k"})[0].Err, "does not exist")
}

func TestAnotherTableIsLeftAlone(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	db.SQL(t, `create schema site; create table site."user" (key bytea primary key, long_key bytea, value bytea, expires timestamptz);
		comment on table site."user" is 'recod store, format 2'`)
	s := storetest.Open(t, postgres.Kind(), "url: %q, table: site.user, timeout: 1m", db.URL)
	expectError(t, s.Warm(t.Context()), "format 2")
	expectError(t, store.ReadAll(t.Context(), s, store.Key{Name: "k"})[0].Err, "format 2")
	expectError(t, s.Write(t.Context(), []store.Write{storetest.Put("k", "x")})[0].Err, "format 2")
	expectSQL(t, db, "select count(*) from site.user", "0")
}

func TestListingsHaveLongKeysAndExpiries(t *testing.T) {
	t.Parallel()
	s := open(t, newDatabase(t).URL)
	long := make([]byte, 5000) // which does not compress
	rand.Read(long)
	expiring := storetest.Put(string(long)+"1", "x")
	expiring.TTL = time.Hour
	storetest.Write(t, s, expiring, storetest.Put(string(long)+"2", "y"), storetest.Put(string(long[:2000]), "z"))
	var scanned []string
	for name, err := range s.Scan(t.Context(), store.Key{Name: string(long)}) {
		must(t, err)
		scanned = append(scanned, name[len(long):])
	}
	slices.Sort(scanned)
	if !slices.Equal(scanned, []string{"1", "2"}) {
		t.Errorf("the scan gave %q", scanned)
	}
	expiries := map[string]time.Time{}
	must(t, s.List(t.Context(), func(l store.Listing) error {
		expiries[l.Name] = l.Expires
		return nil
	}))
	if left := time.Until(expiries[expiring.Name]); len(expiries) != 3 || left.Round(time.Hour) != time.Hour || !expiries[string(long)+"2"].IsZero() {
		t.Errorf("%d keys were listed, and one expires in %v", len(expiries), left)
	}
}

func TestADaemonDeletesExpiredRows(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	env := storetest.Environment(t)
	env.Serving = true
	env.MaxValueBytes = 4
	s := storetest.OpenIn(t, env, postgres.Kind(), "url: %q, timeout: 1m", db.URL)
	writes := []store.Write{storetest.Put("large", "12345")}
	for i := range 2_500 {
		w := storetest.Put(fmt.Sprint(i), "x")
		w.TTL = time.Microsecond
		writes = append(writes, w)
	}
	storetest.Write(t, s, writes...)
	testservers.Eventually(t, "one row is left", func() bool {
		time.Sleep(500 * time.Millisecond)
		return db.SQL(t, "select count(*) from recod_store") == "1"
	})
	if err := store.ReadAll(t.Context(), s, writes[0].Key)[0].Err; !errors.Is(err, store.ErrTooLarge) {
		t.Errorf("reading a value that is too large gave %v", err)
	}
}

func TestPutAllIsAtomic(t *testing.T) {
	t.Parallel()
	s := open(t, newDatabase(t).URL)
	storetest.Write(t, s, storetest.Put("0", "old"), storetest.Put("patched", "a"))
	fault := errors.New("a bad row")
	load := func(last error) error {
		return s.PutAll(t.Context(), func(yield func(store.Write, error) bool) {
			for i := range 12_000 {
				yield(storetest.Put(fmt.Sprint(i), "new"), nil)
			}
			storetest.Expect(t, s, "0", "old")
			yield(storetest.Put("1", "newest"), last)
		})
	}
	if err := load(fault); !errors.Is(err, fault) {
		t.Errorf("a load that fails gave %v", err)
	}
	storetest.Expect(t, s, "1", "absent")
	must(t, load(nil))
	storetest.Expect(t, s, "0", "new")
	storetest.Expect(t, s, "1", "newest")

	// Each of these changes the key after the load has read it.
	rivals := []store.Write{storetest.Put("patched", "b"), storetest.Delete("patched"), storetest.Put("patched", "c")}
	must(t, s.PutAll(t.Context(), func(yield func(store.Write, error) bool) {
		held := store.ReadAll(t.Context(), s, store.Key{Name: "patched"})[0]
		if len(rivals) > 0 {
			storetest.Write(t, s, rivals[0])
			rivals = rivals[1:]
		}
		yield(swap("patched", held.Bytes, string(held.Bytes)+"+"), nil)
		yield(swap("added", nil, "x"), nil)
	}))
	storetest.Expect(t, s, "patched", "c+")
	storetest.Expect(t, s, "added", "x")
}

func TestNodesDoNotDeadlock(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	db.SQL(t, "alter database "+db.SQL(t, "select current_database()")+" set default_transaction_isolation = serializable")
	var all sync.WaitGroup
	for node := range 4 {
		s := open(t, db.URL)
		random := mathrand.New(mathrand.NewPCG(1, uint64(node)))
		all.Go(func() {
			for round := range 40 {
				var writes, puts []store.Write
				for _, i := range random.Perm(200) {
					name := fmt.Sprint(i)
					choices := []store.Write{storetest.Put(name, "x"), swap(name, nil, "x"), swap(name, []byte("x"), "x"), storetest.Delete(name)}
					writes = append(writes, choices[random.IntN(len(choices))])
					puts = append(puts, choices[0])
				}
				err := store.FirstError(s.Write(t.Context(), writes))
				if round%10 == node {
					err = errors.Join(err, s.PutAll(t.Context(), sequence(puts...)))
				}
				if err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	all.Wait()
}

func TestWritesAreDurableWhateverTheDefault(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	db.SQL(t, "alter database "+db.SQL(t, "select current_database()")+" set synchronous_commit = off")
	s := open(t, db.URL)
	storetest.Write(t, s, storetest.Put("first", "x"))
	db.SQL(t, "alter table recod_store add setting text; alter table recod_store alter setting set default current_setting('synchronous_commit')")
	storetest.Write(t, s, storetest.Put("written", "x"))
	must(t, s.PutAll(t.Context(), sequence(storetest.Put("loaded", "x"))))
	expectSQL(t, db, "select string_agg(setting, ' ') from recod_store", "local local")
}

// newProxy returns a proxy in front of the shared server.
func newProxy(t *testing.T) *testservers.Proxied {
	unowned := &testservers.Process{Address: shared(t).Address} // so that the end of the proxy does not end the server
	return testservers.For(t, testservers.Behind(func(string) (*testservers.Process, error) { return unowned, nil }))
}

func TestTheNextServerOfAURLTakesOver(t *testing.T) {
	t.Parallel()
	first := newProxy(t)
	s := open(t, via(t, newDatabase(t).URL, first.Address+","+shared(t).Address)+"?target_session_attrs=read-write")
	storetest.Write(t, s, storetest.Put("k", "x"))
	storetest.Expect(t, s, "k", "x")
	first.Cut(true)
	storetest.Write(t, s, storetest.Put("k", "y"))
	storetest.Expect(t, s, "k", "y")
}

// counted returns a URL whose round trips are counted.
func counted(t *testing.T, url string) (_ string, roundTrips *atomic.Int64) {
	proxy := newProxy(t)
	roundTrips = new(atomic.Int64)
	const syncMessage = "S\x00\x00\x00\x04"
	proxy.Tap(func(sent []byte) {
		if bytes.HasSuffix(sent, []byte(syncMessage)) {
			roundTrips.Add(1)
		}
	})
	return via(t, url, proxy.Address), roundTrips
}

func TestABatchTakesOneRoundTrip(t *testing.T) {
	t.Parallel()
	url, roundTrips := counted(t, newDatabase(t).URL)
	s := open(t, url)
	storetest.Write(t, s, storetest.Put("a", "x"), storetest.Put("b", "x"))
	writes := []store.Write{storetest.Delete("a"), swap("b", []byte("x"), "y"), swap("c", nil, "y")}
	var keys []store.Key
	for i := range 400 {
		writes = append(writes, storetest.Put(fmt.Sprint(i), "x"))
		keys = append(keys, store.Key{Name: fmt.Sprint(i)})
	}
	roundTrips.Store(0)
	outcomes := s.Write(t.Context(), writes)
	results := store.ReadAll(t.Context(), s, keys...)
	if slices.ContainsFunc(outcomes, func(o store.Outcome) bool { return !o.Done }) || !results[399].Found || roundTrips.Load() != 2 {
		t.Errorf("a write and a read took %d round trips: %v", roundTrips.Load(), store.FirstError(outcomes))
	}
}

func TestTLSAndPasswords(t *testing.T) {
	t.Parallel()
	server := testservers.For(t, testservers.PostgreSQL)
	expectError(t, open(t, server.URL+"?sslmode=require").Warm(t.Context()), "refused TLS")
	web := httptest.NewTLSServer(nil) // for its certificate, which names 127.0.0.1
	web.Close()
	key, err := x509.MarshalPKCS8PrivateKey(web.TLS.Certificates[0].PrivateKey)
	must(t, err)
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw})
	server.ServeTLS(t, certificate, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	authority := filepath.Join(t.TempDir(), "ca.pem")
	must(t, os.WriteFile(authority, certificate, 0o600))

	expectError(t, open(t, server.URL+"?sslmode=verify-full").Warm(t.Context()), "certificate")
	storetest.Write(t, open(t, server.URL+"?sslmode=verify-full&sslrootcert="+authority), storetest.Put("k", "x"))
	expectSQL(t, server.Database, "select bool_and(ssl) from pg_stat_ssl join pg_stat_activity using (pid) where application_name = 'recod'", "t")

	err = open(t, strings.Replace(server.URL, "@", "-wrong@", 1)).Warm(t.Context())
	expectError(t, err, "access is denied")
}

func FuzzURLsKeepTheirPasswords(f *testing.F) {
	for _, seed := range []string{"", "@", "/", "1/", "?", "#", "%", ":", " ", "?sslmode=", "[", ","} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, start string) {
		const secret = "hunter2"
		var report spec.Report
		documents, ok := spec.Parse("store.yaml", fmt.Appendf(nil, "{url: %q}", "postgres://me:"+start+secret+"@127.0.0.1/site"), &report)
		if !ok || strings.Contains(start, secret) {
			return
		}
		config := postgres.Kind().Configure("test", documents[0].Options(postgres.Kind().Options...))
		shown := fmt.Sprint(config.Identity, config.Location, config.Dataset, config.Addresses)
		for _, problem := range report.Problems() {
			shown += problem.Message
		}
		if strings.Contains(shown, secret) {
			t.Errorf("the password shows in %s", shown)
		}
	})
}

func BenchmarkRead(b *testing.B) {
	db := newDatabase(b)
	s := open(b, db.URL)
	var writes []store.Write
	for i := range 100_000 {
		writes = append(writes, storetest.Put(fmt.Sprint("v_", i), strings.Repeat("x", 100)))
	}
	must(b, s.PutAll(b.Context(), sequence(writes...)))
	db.SQL(b, "vacuum analyze")
	for _, size := range []int{1, 400} {
		keys := make([]store.Key, size)
		for i := range keys {
			keys[i] = writes[i*241].Key
		}
		b.Run(fmt.Sprint(size, " keys"), func(b *testing.B) {
			for b.Loop() {
				if result := store.ReadAll(b.Context(), s, keys...)[0]; !result.Found {
					b.Fatal(result.Err)
				}
			}
		})
	}
}
