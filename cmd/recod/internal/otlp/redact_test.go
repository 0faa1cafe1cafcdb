package otlp

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestAFailedExportLogsItsCauseAndNoToken(t *testing.T) {
	for cause, collect := range map[string]http.HandlerFunc{
		"404 Not Found": func(w http.ResponseWriter, r *http.Request) {
			http.Error(w, fmt.Sprintf("cannot POST %s, or %s", r.URL.EscapedPath(), r.URL.Path), http.StatusNotFound)
		},
		"403 Forbidden": func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/login" {
				http.Redirect(w, r, "/login?key=s3cret", http.StatusTemporaryRedirect)
				return
			}
			http.Error(w, "see http://"+r.Host+r.RequestURI, http.StatusForbidden)
		},
		"EOF": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		collector := httptest.NewServer(collect)
		for _, name := range []string{"EXPORTER_OTLP_ENDPOINT", "EXPORTER_OTLP_TRACES_ENDPOINT"} {
			log := sendSpan(t, name+"="+collector.URL+"/in/s3cret%20token")
			_, failure, _ := strings.Cut(log, "could not be sent")
			if strings.Contains(log, "s3cret") || !strings.Contains(failure, cause) || !strings.Contains(failure, collector.URL) {
				t.Errorf("with %s, the log for %s is %s", name, cause, log)
			}
		}
		collector.Close()
	}
}
