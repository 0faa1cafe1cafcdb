package server

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/recod/recod/engine"
	"github.com/recod/recod/engine/data"
	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/internal/memory"
	"github.com/recod/recod/internal/tracing"
)

const sourcesPath = "/v1/sources/"

// valueTimeout is how long the stores have to read or write one value.
const valueTimeout = 5 * time.Second

// dataAPI serves the routes that read, write and erase stored data. It routes by hand, because http.ServeMux redirects
// a path whose KEY has // or .. in it.
type dataAPI struct {
	engine  *engine.Engine
	dataDir string
	// loadOptions reads the query string of a posted file.
	loadOptions func(url.Values) (data.LoadOptions, error)
	// loading is held while a posted file is received and loaded. One load at a time bounds their memory and disk space.
	loading *semaphore.Weighted
	// running ends when the daemon is told to stop. Long work runs until then, even if its client leaves.
	running context.Context
}

func newDataAPI(running context.Context, e *engine.Engine, c Config) dataAPI {
	return dataAPI{engine: e, dataDir: c.DataDir, loadOptions: c.LoadOptions, loading: semaphore.NewWeighted(1), running: running}
}

// outlasting returns the context for a request's long work, which goes on if the client leaves.
func (a dataAPI) outlasting(r *http.Request) context.Context {
	return tracing.With(a.running, tracing.From(r.Context()))
}

// isDataRoute reports whether a request is for the dataAPI.
func isDataRoute(r *http.Request) bool {
	return strings.HasPrefix(r.URL.EscapedPath(), sourcesPath) || r.URL.Path == erasePath
}

func (a dataAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == erasePath {
		a.serveErase(w, r)
		return
	}
	name, key, hasSlash := strings.Cut(strings.TrimPrefix(r.URL.Path, sourcesPath), "/")
	var err error
	switch method := r.Method; {
	case hasSlash && key == "": // A client's variable was probably empty.
		err = errors.New("the path ends with a slash, and no KEY follows it")
	case method == http.MethodPost && !hasSlash:
		err = a.load(w, r, name)
	case method == http.MethodGet, method == http.MethodHead:
		err = a.get(w, r, name, key)
	case method == http.MethodPut:
		err = a.write(w, r, name, key, (*data.Source).Put)
	case method == http.MethodPatch:
		err = a.write(w, r, name, key, (*data.Source).Patch)
	case method == http.MethodDelete:
		err = a.delete(w, r, name, key)
	default:
		allowed := "GET, HEAD, PUT, PATCH, DELETE"
		if !hasSlash {
			allowed += ", POST"
		}
		w.Header().Set("Allow", allowed)
		problem(w, http.StatusMethodNotAllowed, "use GET, PUT, PATCH or DELETE for one value, or POST a file to "+sourcesPath+"NAME")
	}
	switch {
	case errors.Is(err, data.ErrNotFound):
		problem(w, http.StatusNotFound, err.Error())
	case errors.Is(err, data.ErrConflict):
		problem(w, http.StatusConflict, err.Error())
	case err != nil:
		fail(w, r, err)
	}
}

// withValue calls do for a request about one value. The work goes on even if the client does not wait for the answer.
func (a dataAPI) withValue(w http.ResponseWriter, r *http.Request, name string, do func(context.Context, *data.Source) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), valueTimeout)
	defer cancel()
	return a.engine.WithData(name, strings.ToLower(r.Method), requestIDOf(w), func(s *data.Source) error { return do(ctx, s) })
}

func (a dataAPI) get(w http.ResponseWriter, r *http.Request, name, key string) error {
	if _, err := readSwitch(r, ""); err != nil {
		return err
	}
	var document []byte
	err := a.withValue(w, r, name, func(ctx context.Context, s *data.Source) (err error) {
		document, err = s.Get(ctx, key)
		return err
	})
	if err != nil {
		return err
	}
	// A slow reader keeps the document in memory.
	if len(document) > unchargedBytes {
		if err := memory.AllowanceOf(r.Context()).Take(len(document)); err != nil {
			return err
		}
	}
	w.Header()["Content-Type"] = jsonType
	_, _ = w.Write(append(document, '\n')) // it fails only if the client has gone
	return nil
}

func (a dataAPI) write(w http.ResponseWriter, r *http.Request, name, key string, apply func(*data.Source, context.Context, string, []byte) error) error {
	if _, err := readSwitch(r, ""); err != nil {
		return err
	}
	body, err := readBody(w, r, limit.RequestBytes)
	if err != nil {
		return err
	}
	if err := chargeNesting(r, body); err != nil {
		return err
	}
	err = a.withValue(w, r, name, func(ctx context.Context, s *data.Source) error { return apply(s, ctx, key, body) })
	if err == nil {
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}

func (a dataAPI) delete(w http.ResponseWriter, r *http.Request, name, key string) error {
	force, err := readSwitch(r, "force")
	if err != nil {
		return err
	}
	// The sender of a body probably means to remove only a part of the value.
	if r.ContentLength != 0 {
		return errors.New("DELETE removes a whole value, and takes no body; PATCH removes the entries of a list")
	}
	err = a.withValue(w, r, name, func(ctx context.Context, s *data.Source) error { return s.Delete(ctx, key, force) })
	if err == nil {
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}

// readSwitch returns the value of the only query param that a request may have, which is true if it is given bare.
// It refuses any other param, since that may be the rest of a KEY whose ? was not escaped.
func readSwitch(r *http.Request, name string) (bool, error) {
	given, text, hasValue := strings.Cut(r.URL.RawQuery, "=")
	switch {
	case r.URL.RawQuery == "" && !r.URL.ForceQuery:
		return false, nil
	case name == "" || given != name:
		return false, fmt.Errorf("unknown query param %.100q; in a KEY, write ? as %%3F", given)
	case !hasValue:
		return true, nil
	}
	on, err := strconv.ParseBool(text)
	if err != nil {
		return false, fmt.Errorf("%s must be true or false", name)
	}
	return on, nil
}

// chargeNesting charges the request's memory allowance for the arrays and objects of a body, which readBody does not count.
func chargeNesting(r *http.Request, body []byte) error {
	const bytesPerArray, bytesPerObject = 64, 384
	cost := bytesPerArray*bytes.Count(body, []byte("[")) + bytesPerObject*bytes.Count(body, []byte("{"))
	if cost <= unchargedBytes {
		return nil
	}
	return memory.AllowanceOf(r.Context()).Take(cost)
}
