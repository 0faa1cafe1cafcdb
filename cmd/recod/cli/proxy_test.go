package cli

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/recod/recod/internal/testservers"
)

// behindNginx returns the URL of the example's nginx site, with a daemon as each of its nodes.
func behindNginx(t *testing.T, d *daemon) string {
	site, err := os.ReadFile("../../../examples/cluster/nginx.conf")
	if err != nil {
		t.Fatal(err)
	}
	address, node := testservers.FreeAddress(), strings.TrimPrefix(d.public, "http://")
	addresses := strings.NewReplacer("127.0.0.1:8000", address, "127.0.0.1:8080", node, "127.0.0.1:8082", node, "127.0.0.1:8084", node)
	testservers.For(t, func(dir string) (*testservers.Process, error) {
		return testservers.Nginx(dir, address, addresses.Replace(string(site)))
	})
	return "http://" + address
}

func TestTheExampleNginxSitePassesOnlyEventsWithTheToken(t *testing.T) {
	s := liveSite(t)
	s.save("token", "s3cret")
	open := behindNginx(t, s.serve())
	guarded := behindNginx(t, s.serve("--token-file", filepath.Join(s.rules, "token")))
	for _, c := range []struct {
		site, host, token, item string
		want                    int
	}{
		{open, "localhost", "", "forged", 403},
		{open, "videos.example", "", "forged", 403},
		{guarded, "localhost", "", "forged", 401},
		{guarded, "videos.example", "s3cret", "real", 204},
	} {
		request, err := http.NewRequestWithContext(t.Context(), "POST", c.site+"/v1/events/watch?id=ann&item="+c.item, nil)
		s.must(err)
		request.Host = c.host
		request.Header.Set("Authorization", "Bearer "+c.token)
		response, err := http.DefaultClient.Do(request)
		s.must(err)
		s.must(response.Body.Close())
		if response.StatusCode != c.want {
			t.Errorf("%+v: got %d", c, response.StatusCode)
		}
	}
	s.expectList("history", "ann", "real a")
}
