package local

import (
	"os"
	"strings"
	"testing"
	"time"
)

func TestForgettingRewritesTheSavedCacheWithTheOtherKeys(t *testing.T) {
	file := saved(t, time.Now().UnixMilli())
	if err := os.WriteFile(file+partSuffix, []byte("left by a crash"), 0o600); err != nil {
		t.Fatal(err)
	}
	running := newCache(t, file)
	spaces := []*Space{spaceIn(running, 1, false), spaceIn(running, 2, true)}
	running.Load()
	if err := running.Forget(map[string]bool{"absent": true}, func(key string) bool { return key == "large" }); err != nil {
		t.Fatal(err)
	}
	restarted := newCache(t, file)
	spaces = append(spaces, spaceIn(restarted, 1, false), spaceIn(restarted, 2, true))
	restarted.Load()
	for i, s := range spaces {
		if spell(s.cache, s, "absent") != "miss" || spell(s.cache, s, "large") != "miss" || !strings.Contains(spell(s.cache, s, "found"), "追剧") {
			t.Errorf("space %d has the wrong keys", i)
		}
	}
	if _, err := os.Stat(file + partSuffix); err == nil {
		t.Error("the partial file is left")
	}
}

func TestForgettingRemovesADamagedCacheAndNoOtherFile(t *testing.T) {
	for content, stays := range map[string]bool{fileMagic + "\x01cut short": false, "somebody's notes": true} {
		file := saved(t, time.Now().UnixMilli())
		if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := newCache(t, file).Forget(map[string]bool{"a": true}, nil); err != nil {
			t.Fatal(err)
		}
		if _, err := os.Stat(file); (err == nil) != stays {
			t.Errorf("a file with %q: %v", content, err)
		}
	}
}
