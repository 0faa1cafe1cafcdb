package server

import (
	"net/http"
	"strconv"
	"sync"

	"github.com/recod/recod/cmd/recod/internal/http1"
)

// pageBuffers holds the buffers in which the engine writes pages.
var pageBuffers = sync.Pool{New: func() any { return new([]byte) }}

// isWorthPooling reports whether to use a page's buffer again. A request holds its buffer while it waits for stores, and the
// memory budget is not charged for that. So a large buffer is kept only for as long as pages make use of it.
func isWorthPooling(page []byte) bool {
	const smallBytes, maxBytes = 16 << 10, 1 << 20
	return cap(page) <= max(smallBytes, min(4*len(page), maxBytes))
}

func (a api) servePage(w http.ResponseWriter, r *http.Request, scene string) {
	if r.Method != http.MethodGet && r.Method != http.MethodPost && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD, POST")
		problem(w, http.StatusMethodNotAllowed, "use GET or POST")
		return
	}
	buffer := pageBuffers.Get().(*[]byte)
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
	if isWorthPooling(body) {
		*buffer = body
		pageBuffers.Put(buffer)
	}
}
