package memcached

import (
	"strings"
	"testing"

	"github.com/recod/recod/sources/store"
)

func TestListUnderstandsEachReleasesAnswers(t *testing.T) {
	const (
		dump   = "key=a exp=-1 la=1\nkey=b%3Ac exp=-1 la=1\nEND\r\n"
		locked = "ERROR locked try again later\r\n"
	)
	for name, c := range map[string]struct {
		answers []string
		want    string
	}{
		"a busy crawler":             {[]string{"BUSY currently processing crawler request\r\n", dump}, "a b:c"},
		"a table that is growing":    {[]string{locked, locked, dump}, "a b:c"},
		"OK first, as from 1.6.43":   {[]string{"OK\r\n" + locked, "OK\r\n" + dump}, "a b:c"},
		"dumps that are not allowed": {[]string{"ERROR metadump not allowed\r\n", dump}, "error"},
		"a dump that is cut short":   {[]string{"OK\r\nkey=a exp=-1\n"}, "a error"},
	} {
		var got []string
		err := openOn(t, []string{answering(t, c.answers...)}, "").List(t.Context(), func(l store.Listing) error {
			got = append(got, l.Name)
			return nil
		})
		if err != nil {
			got = append(got, "error")
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s gave %q, %v", name, got, err)
		}
	}
}
