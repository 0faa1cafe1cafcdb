package server

import (
	"crypto/subtle"
	"net/http"
	"slices"
	"strings"
)

// requireToken returns a handler that refuses requests without the bearer token. An empty token refuses none.
func requireToken(token, listenerName string, next http.Handler) http.Handler {
	return requireOneOf([]string{token}, "the "+listenerName+" token", next)
}

// requireOneOf is requireToken for several tokens, of which the empty ones are not set. wanted describes them to a client.
func requireOneOf(tokens []string, wanted string, next http.Handler) http.Handler {
	tokens = slices.DeleteFunc(tokens, func(token string) bool { return token == "" })
	if len(tokens) == 0 {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		isGiven := func(token string) bool { return subtle.ConstantTimeCompare([]byte(given), []byte(token)) == 1 }
		if !strings.EqualFold(scheme, "Bearer") || !slices.ContainsFunc(tokens, isGiven) {
			w.Header().Set("WWW-Authenticate", "Bearer")
			problem(w, http.StatusUnauthorized, "send "+wanted+" as Authorization: Bearer TOKEN")
			return
		}
		next.ServeHTTP(w, r)
	})
}
