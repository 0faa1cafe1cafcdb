package server

import (
	"fmt"
	"net/http"
	"strconv"
)

// serveExperiment answers with the report that `recod experiment --json` prints.
func (a admin) serveExperiment(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	phase := 0
	if text := query.Get("phase"); text != "" {
		number, err := strconv.Atoi(text)
		if err != nil || number < 1 {
			fail(w, r, fmt.Errorf("phase is %.40q, and must be a whole number from 1", text))
			return
		}
		phase = number
	}
	report, err := a.engine.Judge(r.Context(), query.Get("name"), phase)
	answer(w, r, report, err)
}
