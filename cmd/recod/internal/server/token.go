package server

import (
	"crypto/subtle"
	"net/http"
	"strings"
)

// requireToken returns a handler that refuses requests without the bearer token. An empty token refuses none.
func requireToken(token, listenerName string, next http.Handler) http.Handler {
	if token == "" {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		if !strings.EqualFold(scheme, "Bearer") || subtle.ConstantTimeCompare([]byte(given), []byte(token)) != 1 {
			w.Header().Set("WWW-Authenticate", "Bearer")
			problem(w, http.StatusUnauthorized, "send the "+listenerName+" token as Authorization: Bearer TOKEN")
			return
		}
		next.ServeHTTP(w, r)
	})
}
