package cli

import (
	"os"
	"path/filepath"
	"testing"
)

func TestOnlyCommandsThatWriteCreateTheStore(t *testing.T) {
	s := newSite(t)
	s.data = filepath.Join(s.data, "mistyped")
	for _, line := range []string{"serve --listen 127.0.0.1:0 --admin 127.0.0.1:0", "query home", "get hot", "delete hot"} {
		s.expectFailure(line, 1, "check --data")
	}
	if _, err := os.Stat(s.data); err == nil {
		t.Fatal("a command has made the directory")
	}
	s.expectOn("x,y\n1,2\n", "load history -", 1, "nothing was changed")
	s.expectFailure("get hot", 1, "check --data")
	if page := s.serve("--create").page("home"); page != "" {
		t.Errorf("the page is %q", page)
	}
	s.expect("get hot", "absent")
}

func TestDeleteTakesParamsAsGetDoes(t *testing.T) {
	s := newSite(t)
	s.load("history", "key,item\n8,a\n9,a\n")
	s.expect("delete history uid=8", "1 key")
	s.expect("get history uid=8", "absent")
	s.expect("delete history passport=ann", "1 key")
	s.expect("get history uid=7", "absent")
	s.expectFailure("delete history udi=8 9", 1, `nothing was deleted: unknown param "udi"`)
	s.expectFailure("delete history uid=9 item=a", 2, "removes whole keys")
	s.expectFailure("delete history uid=9 key=8", 2, "not both")
	s.expect("get history uid=9", "a list of 1 id")
}

func TestDeleteByKeyOpensOnlyTheStoresOfItsSource(t *testing.T) {
	s := newSite(t)
	s.save("more.yaml", "stores: {other: {type: embedded}}\nsources: {elsewhere: {type: list, key: e, tiers: [other]}}")
	s.expect("delete history 7", "deleted 1 of 1 key")
}
