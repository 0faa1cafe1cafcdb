package server

import (
	"bufio"
	"encoding/json"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
)

var newID = regexp.MustCompile(`^[0-9a-f]{24}$`)

// nextAnswer reads a response, and returns its status and its only request id. A problem document must have the same id.
func nextAnswer(t *testing.T, from *bufio.Reader) (status int, id string) {
	t.Helper()
	response, err := http.ReadResponse(from, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	ids := response.Header.Values(requestIDHeader)
	if len(ids) != 1 {
		t.Fatalf("%s has the ids %q", response.Status, ids)
	}
	if response.Header.Get("Content-Type") == problemType {
		var document struct {
			RequestID string `json:"request_id"`
		}
		if err := json.Unmarshal(body, &document); err != nil || document.RequestID != ids[0] {
			t.Errorf("the id is %s, and the body is %s", ids[0], body)
		}
	}
	return response.StatusCode, ids[0]
}

func TestAResponseHasTheCallersIDIfThatIsSane(t *testing.T) {
	conn := listening(t, api{}).send("")
	answers := bufio.NewReader(conn)
	seen := map[string]bool{}
	for given, isKept := range map[string]bool{
		"7d3f0b5e-0c1a-4c59-9d0e-0d5a4e1f2b3c": true, `Root=1-a;"b"\<c>`: true, strings.Repeat("x", 128): true,
		"": false, strings.Repeat("x", 129): false, "two words": false, "a\tb": false, "电影": false,
	} {
		_, _ = io.WriteString(conn, "GET /nothing HTTP/1.1\r\nHost: localhost\r\nx-request-id: "+given+"\r\n\r\n")
		_, id := nextAnswer(t, answers)
		if isKept && id != given || !isKept && !newID.MatchString(id) || seen[id] {
			t.Errorf("%q became %q", given, id)
		}
		seen[id] = true
	}
}

func TestAResponseThatNoHandlerMadeHasAnID(t *testing.T) {
	for request, want := range map[string]int{
		"nonsense\r\n\r\n": http.StatusBadRequest,
		"OPTIONS * HTTP/1.1\r\nHost: localhost\r\n\r\n":    http.StatusOK,
		post + "Expect: a miracle\r\n\r\n":                 http.StatusExpectationFailed,
		post + "X: " + strings.Repeat("x", 1<<20+8<<10):    http.StatusRequestHeaderFieldsTooLarge,
		post + strings.Repeat("X: 1\r\n", 40_000) + "\r\n": http.StatusServiceUnavailable,
	} {
		conn := listening(t, api{}).send(post + "X-Request-Id: earlier\r\n\r\n")
		answers := bufio.NewReader(conn)
		nextAnswer(t, answers)
		_, _ = io.WriteString(conn, request)
		if status, id := nextAnswer(t, answers); status != want || !newID.MatchString(id) {
			t.Errorf("%.40q gets %d, with the id %q", request, status, id)
		}
	}
}

func TestAPanicIsLoggedWithItsRequestsID(t *testing.T) {
	var log strings.Builder
	handler := identify(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic("a bug") }), slog.New(slog.NewTextHandler(&log, nil)))
	request := httptest.NewRequestWithContext(withConn(t.Context(), &conn{Conn: new(net.TCPConn)}), http.MethodGet, "/", nil)
	request.Header.Set(requestIDHeader, "r1")
	defer func() {
		if recover() == nil || !strings.Contains(log.String(), `request_id=r1 panic="a bug"`) {
			t.Errorf("the request must be aborted, and the log is %q", log.String())
		}
	}()
	handler.ServeHTTP(httptest.NewRecorder(), request)
}
