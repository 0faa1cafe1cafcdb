package server

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// localRequest returns a request as a program on this machine sends it.
func localRequest(ctx context.Context, method, path string, body io.Reader) *http.Request {
	r := httptest.NewRequestWithContext(ctx, method, path, body)
	r.Host = "localhost"
	return r
}

func TestOffLoopbackEventsNeedAToken(t *testing.T) {
	for ip, open := range map[string]bool{"127.0.0.1": true, "::1": true, "0.0.0.0": false, "::": false, "192.0.2.1": false} {
		address := &net.TCPAddr{IP: net.ParseIP(ip)}
		if got := eventAccess("", address); (got != nobody) != open || eventAccess("s3cret", address) != tokenHolders {
			t.Errorf("on %s with no token the access is %v", ip, got)
		}
	}
	response := httptest.NewRecorder()
	api{events: nobody}.ServeHTTP(response, httptest.NewRequestWithContext(t.Context(), "POST", "/v1/events/watch?uid=1&item=a", nil))
	if response.Code != 403 || !strings.Contains(response.Body.String(), "RECOD_TOKEN") {
		t.Errorf("the answer is %d %s", response.Code, response.Body)
	}
}

func TestWithNoTokenAProxyCanNeitherSendEventsNorUseTheAdminListener(t *testing.T) {
	for name, change := range map[string]func(*http.Request){
		"a foreign Host":   func(r *http.Request) { r.Host = "reco.example.com" },
		"an absolute URL":  func(r *http.Request) { r.URL.Scheme, r.URL.Host = "http", "localhost" },
		"X-Forwarded-For":  func(r *http.Request) { r.Header.Set("X-Forwarded-For", "203.0.113.9") },
		"X-Forwarded-Host": func(r *http.Request) { r.Header.Set("X-Forwarded-Host", "") },
		"Forwarded":        func(r *http.Request) { r.Header.Set("Forwarded", "for=203.0.113.9") },
		"X-Real-IP":        func(r *http.Request) { r.Header.Set("X-Real-IP", "203.0.113.9") },
		"HTTP/1.0":         func(r *http.Request) { r.ProtoMinor = 0 },
	} {
		for path, handler := range map[string]http.Handler{"/v1/events/watch?item=a": api{events: localPrograms}, "/v1/explain/home": admin{}.handler()} {
			request, response := localRequest(t.Context(), "POST", path, nil), httptest.NewRecorder()
			if !isDirect(request) {
				t.Fatal("a plain request is taken for a proxy's")
			}
			change(request)
			handler.ServeHTTP(response, request)
			if response.Code != 403 || !strings.Contains(response.Body.String(), "proxy") {
				t.Errorf("with %s, %s answers %d %s", name, path, response.Code, response.Body)
			}
		}
	}
}
