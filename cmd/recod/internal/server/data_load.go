package server

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"mime"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/recod/recod/engine"
	"github.com/recod/recod/engine/data"
	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/sources/importer"
)

// uploadTimeout is how long a client has to send a file. It must also never pause for as long as readTimeout.
const uploadTimeout = 10 * time.Minute

const howToPost = "send the file as it is, as curl --data-binary @FILE does"

var errFileTooLarge = fmt.Errorf("the file is larger than the limit of %d MiB, so split it or use recod load: %w",
	limit.PostedFileBytes>>20, &http.MaxBytesError{Limit: limit.PostedFileBytes})

// load serves a posted file.
func (a dataAPI) load(w http.ResponseWriter, r *http.Request, name string) error {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return fmt.Errorf("the query string cannot be read: %w", err)
	}
	options, err := a.loadOptions(query)
	if err != nil {
		return err
	}
	mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	if mediaType == "multipart/form-data" {
		return errors.New("the body is a form: " + howToPost)
	}
	if r.ContentLength > limit.PostedFileBytes {
		return errFileTooLarge
	}
	if err := a.loading.Acquire(r.Context(), 1); err != nil {
		return err
	}
	defer a.loading.Release(1)
	file, err := a.receiveFile(w, r)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := checkLineEnds(file); err != nil {
		return err
	}
	var loaded data.Loaded
	err = a.engine.WithData(name, "post", requestIDOf(w), func(s *data.Source) (err error) {
		loaded, err = s.Load(a.outlasting(r), importer.Stream("the file", file), options)
		return err
	})
	if err == nil {
		answer(w, r, loaded, nil)
	}
	return err
}

// receiveFile copies a request's body to a file that has no name, and undoes any gzip. Nothing is loaded until the whole
// body has arrived, and Parquet can be read only from a file.
func (a dataAPI) receiveFile(w http.ResponseWriter, r *http.Request) (*os.File, error) {
	file, err := createUnnamed(a.dataDir)
	if err != nil {
		return nil, fmt.Errorf("%w: the file cannot be kept: %w", engine.ErrUnavailable, err)
	}
	body := &steadyReader{http.MaxBytesReader(w, r.Body, limit.PostedFileBytes), http.NewResponseController(w), time.Now().Add(uploadTimeout)}
	err = copyInflated(file, body)
	if err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	if err == nil {
		return file, nil
	}
	_ = file.Close()
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, errFileTooLarge
	}
	if _, diskFailed := errors.AsType[*fs.PathError](err); diskFailed {
		return nil, fmt.Errorf("%w: the file cannot be kept: %w", engine.ErrUnavailable, err)
	}
	return nil, fmt.Errorf("the file is cut short, or cannot be read: %w (nothing was changed)", err)
}

// checkLineEnds refuses a text file that has no line end, unless it is a JSON object. curl -d joins a file's lines, and
// the result can look like a header with no rows, which would empty a list.
func checkLineEnds(file *os.File) error {
	head := make([]byte, limit.RowBytes)
	n, _ := file.ReadAt(head, 0) // The importer reports a file that cannot be read.
	line := bytes.TrimLeft(head[:n], "\ufeff \t")
	switch {
	case len(line) == 0, line[0] == '{', bytes.ContainsAny(line, "\r\n\x00"):
		return nil
	case line[0] == '[' && json.Valid(line):
		return errors.New("the body is a JSON array: send it with PUT to replace one list, or post a file of CSV, TSV, JSON Lines or Parquet")
	}
	return errors.New("the file has no line ends, which curl -d removes: " + howToPost + ", with at least one line end")
}

// createUnnamed creates a file that is gone once it is closed, even by kill -9.
func createUnnamed(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(dir, ".posted-")
	if err == nil {
		_ = os.Remove(file.Name())
	}
	return file, err
}

// copyInflated copies a file, and undoes gzip here and not in the importer, so that the limit applies to the result.
func copyInflated(to io.Writer, from io.Reader) error {
	const maxLayers = 2 // a .gz file, which the client may have compressed again
	content := bufio.NewReader(from)
	for layers := 0; ; layers++ {
		magic, err := content.Peek(2)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if string(magic) != "\x1f\x8b" {
			break
		}
		if layers == maxLayers {
			return errors.New("it is gzipped more than twice")
		}
		inflated, err := gzip.NewReader(content)
		if err != nil {
			return err
		}
		content = bufio.NewReader(http.MaxBytesReader(nil, inflated, limit.PostedFileBytes))
	}
	_, err := io.Copy(to, content)
	return err
}

// steadyReader reads a body that takes longer than readTimeout to arrive, for as long as it keeps coming.
type steadyReader struct {
	body       io.Reader
	connection *http.ResponseController
	deadline   time.Time
}

func (r *steadyReader) Read(p []byte) (int, error) {
	wait := min(readTimeout, time.Until(r.deadline))
	_ = r.connection.SetReadDeadline(time.Now().Add(wait)) // It fails only where there is no connection to time out.
	return r.body.Read(p)
}
