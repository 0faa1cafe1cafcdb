package memcached

import (
	"bytes"
	"compress/zlib"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"strings"
	"testing"

	"github.com/bradfitz/gomemcache/memcache"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/internal/testservers"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/sources/store/storetest"
)

// vectors is what a Java program in testdata printed, from a real client.
type vectors struct {
	Keys                                       []string
	Modulo, ModuloByName                       string
	Ketama, KetamaByName, KetamaByNamedAddress string
	Items                                      map[string]*memcache.Item
}

func readVectors(t *testing.T, client string) (v vectors) {
	data, err := os.ReadFile("testdata/" + client + ".json")
	if err == nil {
		err = json.Unmarshal(data, &v)
	}
	if err != nil || len(v.Keys) == 0 {
		t.Fatal("no vectors:", err)
	}
	return v
}

func TestKeysAreWhereSpymemcachedPutsThem(t *testing.T) {
	v := readVectors(t, "spymemcached")
	var byAddress, byName string
	for i := 1; i <= 5; i++ {
		byAddress += fmt.Sprintf(`"10.0.0.%d:%d", `, i, 11210+i)
		byName += fmt.Sprintf(`{address: cache%d, label: "cache%[1]d/10.0.0.%[1]d:11211"}, `, i)
	}
	for options, want := range map[string]string{
		"placement: modulo, servers: [" + byAddress + "]": v.Modulo,
		"servers: [" + byAddress + "]":                    v.Ketama,
		"servers: [" + byName + "]":                       v.KetamaByName,
		"replicas: 2, servers: [" + byAddress + "]":       v.Ketama,
	} {
		expectPlaces(t, options, v.Keys, want)
	}
}

func TestKeysAreWhereXmemcachedPutsThem(t *testing.T) {
	v := readVectors(t, "xmemcached")
	five := func(server string) string {
		var list string
		for i := 1; i <= 5; i++ {
			list += strings.ReplaceAll(server, "#", fmt.Sprint(i)) + ", "
		}
		return "servers: [" + list + "]"
	}
	expectPlaces(t, "placement: modulo, "+five(`"127.0.2.#:21211"`), v.Keys, v.Modulo)
	expectPlaces(t, "placement: modulo, "+five(`"cache#:21211"`), v.Keys, v.ModuloByName)
	expectPlaces(t, five(`{address: "cache#:21211", label: "cache#/127.0.1.#:21211"}`), v.Keys, v.KetamaByName)
	// Given an address, the client looks up its name. If it has none, the label starts with the slash.
	expectPlaces(t, five(`{address: "127.0.1.#:21211", label: "cache#/127.0.1.#:21211"}`), v.Keys, v.KetamaByNamedAddress)
	expectPlaces(t, five(`{address: "127.0.2.#:21211", label: "/127.0.2.#:21211"}`), v.Keys, v.Ketama)
}

// expectPlaces checks the first server of each key. want has a digit for each: the position of that server.
func expectPlaces(t *testing.T, options string, keys []string, want string) {
	t.Helper()
	s := storetest.Open(t, Kind(), "%s", options).(*cluster) // which connects to nothing until it is used
	for i, key := range keys {
		if got := s.replicasOf(0, store.Key{Name: key})[0].server; got != s.addresses[want[i]-'0'] {
			t.Errorf("with %s, %q is on %s, want server %c", options, key, got, want[i])
			return
		}
	}
}

func TestAddingAServerMovesItsShareOfTheKeys(t *testing.T) {
	const keys = 20_000
	labels := []string{"10.0.0.1:11211"}
	for n := 1; n < 12; n++ {
		before := ketama(labels)
		labels = append(labels, fmt.Sprintf("10.0.0.%d:11211", n+1))
		after, moved := ketama(labels), 0
		for i := range keys {
			key := fmt.Sprint("cf_", i)
			if to := after(key, 1)[0]; to == n {
				moved++
			} else if to != before(key, 1)[0] {
				t.Fatalf("%s moved between two old servers", key)
			}
		}
		if share := float64(moved) / keys; math.Abs(share*float64(n+1)-1) > 0.2 {
			t.Errorf("adding a server to %d moved %.3f of the keys", n, share)
		}
	}
}

func TestReadsWhatJavaClientsWrote(t *testing.T) {
	deflated := func(text string) *memcache.Item {
		var data bytes.Buffer
		w := zlib.NewWriter(&data)
		_, _ = w.Write([]byte(text))
		w.Close()
		return &memcache.Item{Flags: flagCompressed, Value: data.Bytes()}
	}
	items := readVectors(t, "spymemcached").Items
	items["zlib"], items["bomb"] = deflated("a:1"), deflated(strings.Repeat("0", limit.InflatedBytes+1))
	items["cut short"] = &memcache.Item{Flags: flagCompressed, Value: items["long string"].Value[:40]}

	server := testservers.For(t, testservers.Memcached)
	java, s := memcache.New(server.Address), storetest.Open(t, Kind(), "servers: %q, timeout: 1m", server.Address)
	defer java.Close()
	for name, want := range map[string]string{
		"string": "视频:0.9,b:0.5", "bytes": "\x01tx", "long bytes": strings.Repeat("ab", 10_000), "zlib": "a:1",
		"long string": strings.Repeat(",v0:0.5,v1:0.5,v2:0.5,v3:0.5,v4:0.5,v5:0.5,v6:0.5,v7:0.5,v8:0.5,v9:0.5", 300)[1:],
		"true":        "1", "int": "-7", "zero": "0", "long": "4294967296123",

		"double":    "error: the item has the flags 0x700, of a Java type that recod cannot read: store a String or a byte[]",
		"object":    "error: the item is a serialised Java object, which recod cannot read: store a String or a byte[]",
		"bomb":      "error: the item is flagged as compressed: it inflates to more than the limit of 16777216 bytes",
		"cut short": "error: the item is flagged as compressed: unexpected EOF",
	} {
		items[name].Key = strings.ReplaceAll(name, " ", "_")
		if err := java.Set(items[name]); err != nil {
			t.Fatal(err)
		}
		storetest.Expect(t, s, items[name].Key, want)
	}
}
