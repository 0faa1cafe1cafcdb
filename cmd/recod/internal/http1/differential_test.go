package http1

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// recording is a connection whose client sends its bytes in pieces, and then closes its side.
type recording struct {
	net.Conn   // nil, since servers call only the methods below
	sent       *strings.Reader
	pieceBytes int
	received   bytes.Buffer
	closed     chan struct{}
}

func (r *recording) Read(p []byte) (int, error)     { return r.sent.Read(p[:min(len(p), r.pieceBytes)]) }
func (r *recording) Write(p []byte) (int, error)    { return r.received.Write(p) }
func (*recording) LocalAddr() net.Addr              { return new(net.TCPAddr) }
func (*recording) RemoteAddr() net.Addr             { return &net.TCPAddr{Port: 7} }
func (*recording) SetReadDeadline(time.Time) error  { return nil }
func (*recording) SetWriteDeadline(time.Time) error { return nil }

func (r *recording) Close() error {
	r.closed <- struct{}{}
	return nil
}

// outcome is what a server did with the bytes of one connection.
type outcome struct {
	handled  []string // each request, as the handler saw it
	answers  []string
	statuses []int
}

// ServeHTTP notes a request, and treats it as the first letters of its path say.
func (o *outcome) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	asks := func(word string) bool { return strings.HasPrefix(r.URL.Path, "/"+word) }
	if asks("watch") {
		r.Context().Done()
	}
	var body []byte
	var err error
	switch {
	case asks("ignore"):
	case asks("part"):
		body, err = io.ReadAll(io.LimitReader(r.Body, 2))
	default:
		body, err = io.ReadAll(http.MaxBytesReader(w, r.Body, 100))
	}
	o.handled = append(o.handled, fmt.Sprintf("%s %q %q %s host %q from %s, %q, length %d %q, body %q %v, trailer %q",
		r.Method, r.RequestURI, r.URL, r.Proto, r.Host, r.RemoteAddr, r.Header, r.ContentLength, r.TransferEncoding, body, err, r.Trailer))

	w.Header().Set("Content-Type", "text/plain")
	w.Header().Set("Method", r.Method)
	w.Header()["Echo"] = []string{r.URL.Query().Get("echo"), "again"}
	_, isTooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case isTooLarge:
		w.WriteHeader(http.StatusRequestEntityTooLarge)
	case err != nil:
		w.WriteHeader(http.StatusBadRequest)
	case asks("panic"):
		panic("a bug")
	case asks("close"):
		w.Header().Set("Connection", "close")
	case asks("empty"):
		w.WriteHeader(http.StatusNoContent)
	case asks("long"):
		w.Header().Set("Content-Length", strconv.Itoa(MaxCopiedBytes+1))
		_, _ = w.Write(bytes.Repeat([]byte("x"), MaxCopiedBytes+1))
		return
	}
	_, _ = io.WriteString(w, "an ")
	w.Header().Set("Late", "is not sent")
	_, _ = io.WriteString(w, "answer")
}

// readAnswers notes the responses in received. Of a response that no handler made, it notes only the status.
func (o *outcome) readAnswers(t *testing.T, received io.Reader) {
	in := bufio.NewReader(received)
	for {
		if _, err := in.Peek(1); err != nil {
			return
		}
		response, err := http.ReadResponse(in, nil) //nolint:bodyclose // Closing would read a body that HEAD does not have.
		if err != nil {
			t.Fatalf("after %v: %v", o.statuses, err)
		}
		o.statuses = append(o.statuses, response.StatusCode)
		method := response.Header.Get("Method")
		var body []byte
		if method != http.MethodHead {
			body, err = io.ReadAll(response.Body)
		}
		if method != "" {
			response.Header.Del("Connection") // Whether the connection is kept shows in the requests that follow.
			o.answers = append(o.answers, fmt.Sprintf("%s %s %q %.20q %d %v", response.Proto, response.Status, response.Header, body, len(body), err))
		}
	}
}

func outcomeOf(t *testing.T, newServer func(http.Handler) anyServer, sent string, pieceBytes int) (o outcome) {
	synctest.Test(t, func(t *testing.T) {
		conn := &recording{sent: strings.NewReader(sent), pieceBytes: pieceBytes, closed: make(chan struct{}, 2)}
		start(t, newServer(&o)).arrivals <- conn
		<-conn.closed
		o.readAnswers(t, &conn.received)
	})
	return o
}

func (o outcome) equals(other outcome) bool {
	return slices.Equal(o.handled, other.handled) && slices.Equal(o.answers, other.answers) && slices.Equal(o.statuses, other.statuses)
}

const (
	get     = "GET / HTTP/1.1\r\nHost: a\r\n\r\n"
	chunked = "Transfer-Encoding: chunked\r\n"
	expects = "Expect: 100-continue\r\n"
)

// request returns an HTTP/1.1 request that has a Host. rest is its other headers, the empty line and the body.
func request(methodAndPath, rest string) string {
	return methodAndPath + " HTTP/1.1\r\nHost: a\r\n" + rest
}

func sized(bytes int) string {
	return fmt.Sprintf("Content-Length: %d\r\n\r\n%s", bytes, strings.Repeat("b", bytes))
}

func inOneChunk(bytes int) string {
	return fmt.Sprintf(chunked+"\r\n%x\r\n%s\r\n0\r\n\r\n", bytes, strings.Repeat("b", bytes))
}

// exchanges are each followed by a GET, whose status shows whether the connection was kept.
var exchanges = map[string]struct{ sent, statuses string }{
	"a browser":               {request("GET /a%20b?c=d", "accept: */*\r\nCookie: a=b\r\nCookie: c\r\nPragma: no-cache\r\nConnection: keep-alive\r\n\r\n"), "200 200"},
	"HEAD":                    {request("HEAD /", "\r\n") + request("HEAD /long", "\r\n"), "200 200 200"},
	"no content":              {request("POST /empty", sized(3)), "204 200"},
	"a long answer":           {request("GET /long", "\r\n"), "200 200"},
	"a line break in a reply": {request("GET /?echo=a%0D%0AB:%20c", "\r\n"), "200 200"},
	"a panic":                 {request("GET /panic", "\r\n"), ""},
	"the client closes":       {request("GET /", "Connection: close\r\n\r\n"), "200"},
	"the handler closes":      {request("GET /close", "\r\n"), "200"},
	"a watched pipeline":      {request("GET /watch", "\r\n") + request("POST /watch", sized(5)) + request("POST /watch", inOneChunk(5)), "200 200 200 200"},
	"OPTIONS *":               {request("OPTIONS *", "\r\n"), "200 200"},
	"an absolute URL":         {request("GET http://b/c", "\r\n"), "200 200"},
	"CONNECT":                 {request("CONNECT b:80", "\r\n"), "200 200"},
	"an upgrade":              {request("GET /", "Connection: Upgrade\r\nUpgrade: h2c\r\n\r\n"), "200 200"},
	"bare line feeds":         {"GET / HTTP/1.1\nHost: a\n\n", "200 200"},
	"a folded header":         {request("GET /", "A: b\r\n c\r\n\r\n"), "200 200"},

	"HTTP/1.0":            {"GET / HTTP/1.0\r\n\r\n", "200"},
	"HTTP/1.0 kept alive": {"POST / HTTP/1.0\r\nConnection: Keep-Alive\r\n" + sized(3), "200 200"},
	"HTTP/1.0 expects":    {"POST / HTTP/1.0\r\n" + expects + sized(3), "200"},
	"HTTP/1.0 in chunks":  {"POST / HTTP/1.0\r\n" + inOneChunk(3), "200"},
	"HTTP/2.0":            {"GET / HTTP/2.0\r\nHost: a\r\n\r\n", "505"},
	"HTTP/0.9":            {"GET /\r\n", "400"},

	"a body":                    {request("POST /", sized(100)), "200 200"},
	"a body with GET":           {request("GET /", sized(3)), "200 200"},
	"a body over the limit":     {request("POST /", sized(101)), "413"},
	"chunks over the limit":     {request("POST /", inOneChunk(101)), "413"},
	"a body that ends early":    {request("POST /", "Content-Length: 99\r\n\r\n"), "400"},
	"a line break after a POST": {request("POST /", sized(3)) + "\r\n", "200 200"},
	"a line break after a GET":  {get + "\r\n", "200 400"},
	"chunks and a trailer":      {request("POST /", chunked+"Trailer: A\r\n\r\n1;x=y\r\na\r\n2\r\nbc\r\n0\r\nA: b\r\n\r\n"), "200 200"},
	"an unread body":            {request("POST /ignore", sized(maxDiscardedBytes-1)), "200 200"},
	"a long unread body":        {request("POST /ignore", sized(maxDiscardedBytes)), "200"},
	"unread chunks":             {request("POST /ignore", inOneChunk(maxDiscardedBytes)), "200 200"},
	"long unread chunks":        {request("POST /ignore", inOneChunk(maxDiscardedBytes+2)), "200"},
	"a body read in part":       {request("POST /part", sized(9)), "200 200"},
	"a request in a body":       {request("POST /ignore", fmt.Sprintf("Content-Length: %d\r\n\r\n%s", len(get), get)), "200 200"},

	"expects":                     {request("POST /", expects+sized(3)), "100 200 200"},
	"expects, with no body":       {request("POST /", expects+sized(0)), "200 200"},
	"expects, and is not asked":   {request("POST /ignore", expects+sized(3)), "200"},
	"expects, and is partly read": {request("POST /part", expects+sized(9)), "100 200"},
	"expects something else":      {request("POST /", "Expect: more\r\n"+sized(3)), "417"},

	"chunks after a length":     {request("POST /", sized(3)) + request("POST /", inOneChunk(3)) + request("POST /", sized(3)), "200 200 200 200"},
	"two lengths":               {request("POST /", "Content-Length: 2\r\n"+sized(3)), "400"},
	"one length twice":          {request("POST /", "Content-Length: 3\r\n"+sized(3)), "200 200"},
	"a signed length":           {request("POST /", "Content-Length: +3\r\n\r\nabc"), "400"},
	"an empty length":           {request("POST /", "Content-Length:\r\n\r\n"), "400"},
	"a space before a colon":    {request("POST /", "Content-Length : 3\r\n\r\nabc"), "400"},
	"a tab before a colon":      {request("POST /", "Transfer-Encoding\t: chunked\r\n\r\n0\r\n\r\n"), "400"},
	"an unknown encoding":       {request("POST /", "Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n"), "501"},
	"two encodings":             {request("POST /", chunked+inOneChunk(3)), "501"},
	"a bad chunk size":          {request("POST /", chunked+"\r\nzz\r\nabc\r\n0\r\n\r\n"), "400"},
	"a chunk that is too long":  {request("POST /", chunked+"\r\n1\r\nabc\r\n0\r\n\r\n"), "400"},
	"a chunk with a bare LF":    {request("POST /", chunked+"\r\n1\na\r\n0\r\n\r\n"), "400"},
	"bad chunks that go unread": {request("POST /ignore", chunked+"\r\nzz\r\n"), "200"},
	"a bad trailer":             {request("POST /", chunked+"\r\n0\r\nnonsense\r\n\r\n"), "400"},

	"no Host":               {"GET / HTTP/1.1\r\n\r\n", "400"},
	"an empty Host":         {"GET / HTTP/1.1\r\nhost:\r\n\r\n", "200 200"},
	"a URL and no Host":     {"GET http://b/ HTTP/1.1\r\nHostile: a\r\n\r\n", "400"},
	"two Hosts":             {request("GET /", "Host: b\r\n\r\n"), "400"},
	"a bad Host":            {"GET / HTTP/1.1\r\nHost: a/b\r\n\r\n", "400"},
	"a header with no name": {request("GET /", ": b\r\n\r\n"), "400"},
	"a NUL in a value":      {request("GET /", "A: b\x00c\r\n\r\n"), "400"},
	"a CR in a value":       {request("GET /", "A: b\rc\r\n\r\n"), "400"},
	"a bad URL":             {request("GET /%zz", "\r\n"), "400"},
	"a bad method":          {request("G(T /", "\r\n"), "400"},
	"a header at the limit": {request("GET /", "A: "+strings.Repeat("b", maxHeaderBytes)+"\r\n\r\n"), "200 200"},
	"a header over it":      {request("GET /", "A: "+strings.Repeat("b", maxHeaderBytes+bufferBytes)+"\r\n\r\n"), "431"},
}

func TestTheSameBytesHaveTheSameOutcomeAsWithNetHTTP(t *testing.T) {
	for name, exchange := range exchanges {
		for _, pieceBytes := range []int{7, 1 << 20} {
			ours := outcomeOf(t, newOurs, exchange.sent+get, pieceBytes)
			reference := outcomeOf(t, newReference, exchange.sent+get, pieceBytes)
			if !ours.equals(reference) || fmt.Sprint(ours.statuses) != "["+exchange.statuses+"]" {
				t.Errorf("%s, in pieces of %d bytes, must give [%s]:\n    ours %v\nnet/http %v", name, pieceBytes, exchange.statuses, ours, reference)
			}
		}
	}
}

const bothFramings = `\ncontent-length:(?s:.*)\ntransfer-encoding:|\ntransfer-encoding:(?s:.*)\ncontent-length:`

var longHeader = "A: " + strings.Repeat("b", bufferBytes) + "\r\n"

// differences are the requests that this server treats otherwise than net/http does.
var differences = map[string]struct{ sent, statuses, pattern string }{
	// net/http keeps the connection after a body whose end is ambiguous.
	"a length and chunks":           {get + request("POST /", "content-length: 2\r\n"+inOneChunk(5)), "200 200", bothFramings},
	"chunks and a late length":      {request("POST /", chunked+longHeader+"Content-Length: 2\r\n\r\n0\r\n\r\n"), "200", bothFramings},
	"HTTP/1.0 kept alive in chunks": {"POST / HTTP/1.0\r\nConnection: keep-alive\r\n" + chunked + "\r\n", "200", `HTTP/1\.0(?s:.*)\ntransfer-encoding:`},
	// Only the start of a long header is searched for the headers that http.ReadRequest removes.
	"chunks after a long header": {request("POST /", longHeader+inOneChunk(5)), "200", `(?s:.{1000}.{1000}.{1000}.{1000})`},
	// The value of a Host header is not checked if the URL overrides it.
	"an absolute URL with a bad Host": {"GET http://b/ HTTP/1.1\r\nHost: a/b\r\n\r\n", "200 200", ` [a-z][a-z0-9+.-]*://`},
	// net/http makes these exceptions for handlers that take over the connection.
	"CONNECT with no Host": {"CONNECT /a HTTP/1.1\r\n\r\n", "400", `connect `},
	"the start of HTTP/2":  {"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", "505", `pri \* `},
	// net/http looks for a word anywhere in these headers, but only in the first of each.
	"two expectations":      {request("POST /", "Expect: 100-continue, more\r\n"+sized(3)), "417", `\nexpect:\s*\S.*(\n?[ \t]|,)`},
	"keep-alive with close": {"GET / HTTP/1.0\r\nConnection: keep-alive, close\r\n\r\n", "200", `\nconnection:(\s*\S.*(\n?[ \t]|,)|(?s:.*)\nconnection:)`},
	// net/http reads the body of this request.
	"OPTIONS * that expects": {request("OPTIONS *", expects+sized(3)), "200", `options \* `},
}

func TestTheKnownDifferencesFromNetHTTP(t *testing.T) {
	for name, difference := range differences {
		sent := difference.sent + get
		ours := outcomeOf(t, newOurs, sent, 1<<20)
		if ours.equals(outcomeOf(t, newReference, sent, 1<<20)) || fmt.Sprint(ours.statuses) != "["+difference.statuses+"]" {
			t.Errorf("%s gives %v, or is no longer a difference", name, ours.statuses)
		}
		if !regexp.MustCompile("(?i)" + difference.pattern).MatchString(sent) {
			t.Errorf("%s does not match its pattern", name)
		}
	}
}

// FuzzServer checks that a handler sees the same requests as under net/http, and that the client gets the same answers.
func FuzzServer(f *testing.F) {
	for _, exchange := range exchanges {
		if len(exchange.sent) < bufferBytes {
			f.Add(exchange.sent+get, uint8(255))
		}
	}
	var patterns []string
	for _, difference := range differences {
		patterns = append(patterns, difference.pattern)
	}
	mayDiffer := regexp.MustCompile("(?i)" + strings.Join(patterns, "|"))
	f.Fuzz(func(t *testing.T, sent string, piece uint8) {
		ours := outcomeOf(t, newOurs, sent, int(piece)+1)
		reference := outcomeOf(t, newReference, sent, int(piece)+1)
		if !ours.equals(reference) && !mayDiffer.MatchString(sent) {
			t.Errorf("%q:\n    ours %v\nnet/http %v", sent, ours, reference)
		}
	})
}
