package journal

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"
)

// maxLineBytes keeps a file that has no line ends from filling the memory.
const maxLineBytes = 64 << 20

// lineReader reads the lines of one file. It opens the file at the first call to advance.
type lineReader struct {
	path   string
	skims  bool      // see Source.Skim
	line   *Line     // nil before the first line and after the last
	logged time.Time // of line, or of the first line if the file is not yet open

	file    *os.File
	scanner *bufio.Scanner
	number  int // of line, counted from 1
	parser  parser
	skimmed []byte // reused for each line
}

// advance moves to the next line.
func (r *lineReader) advance() error {
	r.line = nil
	if r.file == nil {
		err := r.open()
		if errors.Is(err, fs.ErrNotExist) { // The file has expired, or had no lines to keep.
			return nil
		}
		if err != nil {
			return err
		}
	}
	for r.scanner.Scan() {
		r.number++
		text, isWhole := strings.CutSuffix(r.text(), "\n")
		text = strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
		if text == "" {
			continue
		}
		line, err := r.parser.parseKeepingText(text)
		if err == nil {
			r.line = line
			r.logged = line.Logged
			return nil
		}
		isStartOfLine := strings.HasPrefix(text, lineStart) && !errors.Is(err, errMore) || strings.HasPrefix(lineStart, text)
		isTorn := !isWhole && (isStartOfLine || isOpen(r.path))
		if !isTorn {
			return fmt.Errorf("%s:%d: %w", r.path, r.number, err)
		}
	}
	if err := r.scanner.Err(); err != nil {
		return fmt.Errorf("%s:%d: %w", r.path, r.number+1, err)
	}
	return nil
}

// text returns the line that has just been scanned.
func (r *lineReader) text() string {
	if !r.skims {
		return r.scanner.Text()
	}
	r.skimmed = appendSkimmed(r.skimmed[:0], r.scanner.Bytes())
	return string(r.skimmed)
}

func (r *lineReader) open() (err error) {
	r.file, err = os.Open(r.path)
	if errors.Is(err, fs.ErrNotExist) {
		r.file, err = os.Open(finishedPath(r.path))
	}
	if err != nil {
		return err
	}
	r.scanner, err = scanFile(r.file)
	return err
}

func (r *lineReader) close() {
	if r.file != nil {
		_ = r.file.Close()
	}
}

// scanFile is scanLines for a whole file, which may be compressed.
func scanFile(file *os.File) (*bufio.Scanner, error) {
	if !isCompressed(file.Name()) {
		return scanLines(file), nil
	}
	text, err := gzip.NewReader(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file.Name(), err)
	}
	return scanLines(text), nil
}

// scanLines returns a scanner of lines, each with its line feed. The last line may lack one.
func scanLines(text io.Reader) *bufio.Scanner {
	scanner := bufio.NewScanner(text)
	scanner.Buffer(make([]byte, 32<<10), maxLineBytes)
	scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		size := bytes.IndexByte(data, '\n') + 1
		if size == 0 && atEOF {
			size = len(data)
		}
		if size == 0 {
			return 0, nil, nil
		}
		return size, data[:size], nil
	})
	return scanner
}
