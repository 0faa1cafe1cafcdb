package http1

import (
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// check makes the checks that http.ReadRequest leaves to a server. It returns the status to refuse a request with, or 0.
func check(r *http.Request, start requestStart) (status int, cause string) {
	isHostFromHeader := r.URL.Host == "" // A host in the URL overrides the header.
	hasHostHeader := isHostFromHeader && r.Host != "" || start.mayHave("Host")
	switch {
	case r.ProtoMajor != 1:
		return http.StatusHTTPVersionNotSupported, "unsupported protocol version"
	case !hasHostHeader && r.ProtoAtLeast(1, 1):
		return http.StatusBadRequest, "missing required Host header"
	case isHostFromHeader && !httpguts.ValidHostHeader(r.Host):
		return http.StatusBadRequest, "malformed Host header"
	}
	// ReadRequest has checked the values, but lets a name have spaces. A proxy could take such a name for another.
	for name := range r.Header {
		if !httpguts.ValidHeaderFieldName(name) {
			return http.StatusBadRequest, "invalid header name"
		}
	}
	if expected := expectation(r); expected != "" && !strings.EqualFold(expected, "100-continue") {
		return http.StatusExpectationFailed, ""
	}
	return 0, ""
}

// hasAmbiguousEnd reports whether a proxy could disagree about where a request's body ends. What follows such a request
// may be a part of its body, so RFC 9112 (section 6.1) has the server close the connection.
func hasAmbiguousEnd(r *http.Request, start requestStart) bool {
	if !r.ProtoAtLeast(1, 1) {
		return start.mayHave("Transfer-Encoding")
	}
	return len(r.TransferEncoding) > 0 && start.mayHave("Content-Length")
}

func expectation(r *http.Request) string { return r.Header.Get("Expect") }

// statusOfMalformed returns the status for an error of http.ReadRequest, which exports no types to tell its errors by.
func statusOfMalformed(err error) int {
	text := err.Error()
	if strings.HasPrefix(text, "unsupported transfer encoding") || strings.HasPrefix(text, "too many transfer encodings") {
		return http.StatusNotImplemented
	}
	return http.StatusBadRequest
}
