package server

import (
	"net"
	"net/http"
	"slices"
	"strings"
)

// forwardingHeaders are what proxies, tunnels and CDNs add, besides those that start with X-Forwarded.
var forwardingHeaders = []string{"Forwarded", "Via", "X-Real-Ip", "X-Client-Ip", "True-Client-Ip", "Cf-Connecting-Ip", "X-Original-Forwarded-For"}

// isDirect reports whether a request to a loopback listener shows no sign of coming through a proxy.
// By default nginx adds no header and rewrites the Host, so only its HTTP/1.0 gives it away.
func isDirect(r *http.Request) bool {
	for name := range r.Header {
		if strings.HasPrefix(name, "X-Forwarded") || slices.Contains(forwardingHeaders, name) {
			return false
		}
	}
	// An absolute URL hides the Host header, by which a proxy may have routed the request. Clients send one only to a proxy.
	return r.ProtoAtLeast(1, 1) && r.URL.Host == "" && isLoopbackName(r.Host)
}

func isLoopbackName(host string) bool {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	return strings.EqualFold(host, "localhost") || net.ParseIP(strings.Trim(host, "[]")).IsLoopback()
}
