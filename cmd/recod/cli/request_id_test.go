package cli

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/recod/recod/engine/journal"
)

// requestIDsOf sends a request with an id, and returns the ids of the response.
func (s *site) requestIDsOf(method, url, body, id string) string {
	request, err := http.NewRequestWithContext(s.t.Context(), method, url, strings.NewReader(body))
	s.must(err)
	request.Header.Set("X-Request-Id", id)
	response, err := http.DefaultClient.Do(request)
	s.must(err)
	s.must(response.Body.Close())
	return strings.Join(response.Header.Values("X-Request-Id"), " ")
}

// journalledIDs stops a daemon, and returns the request id of each line of the journal.
func (s *site) journalledIDs(d *daemon) (ids []string) {
	s.must(d.process.Process.Signal(syscall.SIGTERM))
	<-d.exited
	for line, err := range journal.Read(journal.Folder(s.data)) {
		s.must(err)
		ids = append(ids, line.RequestID)
	}
	return ids
}

func TestTheRequestIDIsInTheJournalAndTheLog(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.save("more.yaml", `journal: {}
events: {share: []}
scenes: {broken: {timeout: 1m, recall: [{from: '["a"]'}], steps: [score: "int(params.uid)"]}}`)
	d := s.serve()
	for _, c := range []struct{ method, url, body, id string }{
		{"GET", d.public + "/v1/recommend/broken?uid=x", "", "page"},
		{"POST", d.public + "/v1/events/share?uid=7&item=a", "", "event"},
		{"POST", d.public + "/v1/events?uid=7", `[{"event": "share"}, {"event": "share"}]`, "batch"},
		{"GET", d.admin + "/healthz", "", "probe"},
		{"GET", d.admin + "/nothing", "", "unknown"},
	} {
		if got := s.requestIDsOf(c.method, c.url, c.body, c.id); got != c.id {
			t.Errorf("%+v gets the id %q", c, got)
		}
	}
	if got := s.journalledIDs(d); !slices.Equal(got, []string{"page", "event", "batch", "batch"}) {
		t.Errorf("the journal has the ids %q", got)
	}
	if !regexp.MustCompile(`page degraded.* request_id=page\n`).MatchString(d.printed()) {
		t.Errorf("the log lacks the id:\n%s", d.printed())
	}
}

func TestTheExampleNginxSiteAndItsNodesAgreeOnTheRequestID(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.save("more.yaml", "journal: {}")
	d := s.serve()
	site := behindNginx(t, d)
	var ids []string
	for _, given := range []string{"mine", "", "two words"} {
		ids = append(ids, s.requestIDsOf("GET", site+"/v1/recommend/home", "", given))
	}
	if journalled := s.journalledIDs(d); ids[0] != "mine" || !slices.Equal(ids, journalled) {
		t.Errorf("the responses have the ids %q, and the journal has %q", ids, journalled)
	}
	if got := s.requestIDsOf("GET", site+"/v1/recommend/home", "", "mine"); got != "mine" {
		t.Errorf("nginx's own error has the id %q", got)
	}
}
