package bloom

import (
	"encoding/hex"
	"encoding/json"
	"testing"
)

// The behaviour of filters is tested with the tiers that use them, on real servers.

// A change in the hashing, of ours or the library's, would make stored filters hide keys.
func TestAStoredFilterStaysReadable(t *testing.T) {
	const stored = `{"version":1,"published":{"id":"A","began":"2026-01-01T00:00:00Z","covers":["x"],"epoch":"","bits":128,"hashes":3,"changes":[0,2,-1,0,0]}}`
	const shard = "01eb90fedc00000000000000800000000000000003000000000000008001000000014010800000001000000000"
	var h header
	if err := json.Unmarshal([]byte(stored), &h); err != nil {
		t.Fatal(err)
	}
	if again, _ := json.Marshal(h); string(again) != stored {
		t.Errorf("the header is written as %s", again)
	}
	g := h.Published
	if got := [...]int{g.shardOf("u7"), g.shardOf("追剧"), g.shardOf("8")}; got != [...]int{0, 3, 2} {
		t.Errorf("the members are in the shards %v", got)
	}
	if got := hex.EncodeToString(encodeShard(g.newShard().AddString("u7").AddString("追剧")).Bytes); got != shard {
		t.Errorf("the shard is written as %s", got)
	}
	data, _ := hex.DecodeString(shard)
	if s := g.decodeShard(data); s == nil || !s.TestString("u7") || s.TestString("u8") {
		t.Errorf("the shard reads as %v", s)
	}
}
