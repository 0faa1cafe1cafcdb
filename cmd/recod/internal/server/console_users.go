package server

import "net/http"

// serveUsers gives the console some users to suggest.
func (a admin) serveUsers(w http.ResponseWriter, r *http.Request) {
	users, err := a.engine.SampleUsers(r.Context())
	answer(w, r, users, err)
}

// serveUserEvent records an event that the console sends as a user. It reads the event as the public listener does.
func (a admin) serveUserEvent(w http.ResponseWriter, r *http.Request) {
	_, err := api{engine: a.engine}.record(w, r, r.PathValue("event"))
	answer(w, r, struct{}{}, err)
}
