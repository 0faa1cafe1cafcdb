package server

import (
	"net/http"
	"strconv"
	"sync"

	"github.com/recod/recod/cmd/recod/internal/http1"
)

// pageBuffers holds the buffers in which the engine writes pages.
var pageBuffers = sync.Pool{New: func() any { return new([]byte) }}

// maxPooledBytes is the size of the largest buffer that is used again.
const maxPooledBytes = 1 << 20

func (a api) servePage(w http.ResponseWriter, r *http.Request, scene string) {
	if r.Method != http.MethodGet && r.Method != http.MethodPost && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD, POST")
		problem(w, http.StatusMethodNotAllowed, "use GET or POST")
		return
	}
	buffer := pageBuffers.Get().(*[]byte)
	defer pageBuffers.Put(buffer)
	body, err := a.appendPage((*buffer)[:0], w, r, scene)
	if err != nil {
		fail(w, r, err)
		return
	}
	body = append(body, '\n')
	w.Header()["Content-Type"] = jsonType
	if len(body) > http1.MaxCopiedBytes {
		w.Header()["Content-Length"] = []string{strconv.Itoa(len(body))}
	}
	_, _ = w.Write(body) // it fails only if the client has gone
	if cap(body) <= maxPooledBytes {
		*buffer = body
	}
}
