package server

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/recod/recod/engine"
)

const explainPath = "/v1/explain/"

func (a admin) serveExplain(w http.ResponseWriter, r *http.Request) {
	var x *engine.Explanation
	q, err := readInquiry(w, r)
	if err == nil {
		x, err = a.engine.Explain(r.Context(), q)
	}
	answer(w, r, x, err)
}

// readInquiry reads a request as the public listener does, and also its _why and _arm.
func readInquiry(w http.ResponseWriter, r *http.Request) (q engine.Inquiry, err error) {
	params, err := readParams(w, r)
	if err != nil {
		return q, err
	}
	q.Why = take(params, "_why")
	q.Arms = map[string]string{}
	for _, forced := range r.URL.Query()["_arm"] {
		name, arm, ok := strings.Cut(forced, ":")
		if !ok {
			return q, fmt.Errorf("_arm must be EXPERIMENT:ARM, not %.100q", forced)
		}
		q.Arms[name] = arm
	}
	if params["_arm"] != nil && len(q.Arms) == 0 {
		return q, errors.New("_arm goes in the query string")
	}
	q.Request, err = NewRequest(r.PathValue("scene"), params)
	return q, err
}
