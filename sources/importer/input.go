package importer

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"

	"github.com/recod/recod/internal/limit"
)

// headBytes is the size of a file's head: the part that is searched for the header, and for the formats of the columns.
const headBytes = 1 << 20

// maxLineBytes is the greatest length of a row, including its line ending.
const maxLineBytes = limit.RowBytes + len("\r\n")

var (
	errRowTooLong = fmt.Errorf("the row is longer than the limit of %d MiB; is a quote not closed?", limit.RowBytes>>20)
	errEmpty      = errors.New("the file is empty")
)

// row is one row of the file, with a cell for each column of the layout.
type row struct {
	line  int
	cells []cell
}

// cell is one value of a row, as text.
type cell struct {
	text    string
	parts   []cell // the elements, if the cell is an array; otherwise nil
	number  bool   // a number in JSON or Parquet, so its decimal mark is always a point
	rounded bool   // a float too large to hold every digit of an id
	given   bool   // the row has this cell, even if it is blank
}

func (c cell) blank() bool { return c.text == "" && c.parts == nil }

// textRows finds out how a text file is laid out, and returns its rows.
func textRows(file io.Reader, l *layout, o Options) (iter.Seq2[row, error], error) {
	text, head, err := openText(file, o.Encoding)
	if err != nil {
		return nil, err
	}
	start := bytes.TrimSpace(head)
	switch {
	case len(start) == 0:
		return nil, errEmpty
	case bytes.HasPrefix(head, []byte(parquetStart)):
		return nil, errors.New("this is Parquet, which cannot be read from a pipe or through gzip: name the file itself")
	case otherFormat(head) != "":
		return nil, fmt.Errorf("this is %s: save it as Parquet, CSV or JSON Lines", otherFormat(head))
	case bytes.HasPrefix(head, []byte("PK\x03\x04")):
		return nil, errors.New("this is a spreadsheet or a zip archive: save it as CSV")
	case bytes.IndexByte(head[:min(len(head), 2)], 0) >= 0:
		return nil, atLine(1, "this is not UTF-8 text: name its encoding, as in --encoding utf-16le")
	case o.Columns == nil && start[0] == '{':
		if len(head) == headBytes && !bytes.Contains(start, []byte("\n")) { // a first row that is longer than the head
			text = bufio.NewReaderSize(text, maxLineBytes)
			head, err = text.Peek(maxLineBytes)
			if err != nil && !errors.Is(err, io.EOF) {
				return nil, fmt.Errorf("the file is cut short, or cannot be read: %w", err)
			}
		}
		return jsonRows(text, string(head), l)
	case o.Columns == nil && bytes.HasPrefix(bytes.TrimSpace(bytes.TrimPrefix(start, []byte("["))), []byte("{")):
		return nil, atLine(1, "this is a JSON array, and JSON Lines has one object on each line: convert it with jq -c '.[]'")
	}
	return tableRows(text, string(head), l, o)
}

// openText returns a file's text as UTF-8, with lines that end in a newline. head is the start of that text, and is not
// consumed.
func openText(file io.Reader, encoding string) (text *bufio.Reader, head []byte, err error) {
	text, err = decode(file, encoding)
	if err != nil {
		return nil, nil, err
	}
	head, err = text.Peek(headBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, nil, fmt.Errorf("the file is cut short, or cannot be read: %w", err)
	}
	if endsLinesWithCR(head) {
		toNewline := runes.If(runes.Predicate(func(r rune) bool { return r == '\r' }), runes.Map(func(rune) rune { return '\n' }), nil)
		head = bytes.ReplaceAll(head, []byte("\r"), []byte("\n"))
		text = bufio.NewReader(transform.NewReader(text, toNewline))
	}
	return text, head, nil
}

// otherFormat returns the name of the file's format if it is a binary table format that recod does not read, and
// otherwise "".
func otherFormat(head []byte) string {
	for magic, name := range map[string]string{"ORC": "ORC", "ARROW1": "Arrow, or Feather", "Obj\x01": "Avro"} {
		if bytes.HasPrefix(head, []byte(magic)) && bytes.IndexByte(head, 0) >= 0 {
			return name
		}
	}
	return ""
}

// endsLinesWithCR reports whether the first line ends with a carriage return alone, as in files from Excel for Mac.
func endsLinesWithCR(head []byte) bool {
	end := bytes.IndexAny(head, "\r\n")
	return end >= 0 && !bytes.HasPrefix(bytes.TrimLeft(head[end:], "\r"), []byte("\n"))
}

// decode returns a file's text as UTF-8, and decompresses gzip. name is the file's encoding. Invalid bytes are passed
// on, so that checkText can reject them with their line number.
func decode(file io.Reader, name string) (*bufio.Reader, error) {
	buffered := bufio.NewReader(file)
	file = buffered
	if magic, _ := buffered.Peek(2); string(magic) == "\x1f\x8b" {
		unzipped, err := gzip.NewReader(buffered)
		if err != nil {
			return nil, err
		}
		file = unzipped
	}
	charset := encoding.Nop
	if name != "" {
		named, err := htmlindex.Get(name)
		if err != nil {
			return nil, fmt.Errorf("unknown encoding %q: try utf-8, utf-16le, windows-1252, gb18030, big5 or shift_jis", name)
		}
		if named != unicode.UTF8 {
			charset = named
		}
	}
	return bufio.NewReaderSize(transform.NewReader(file, unicode.BOMOverride(charset.NewDecoder())), headBytes), nil
}

// checkText returns an error if text shows that the file is being read in the wrong encoding.
func (l *layout) checkText(line int, text string) error {
	// A decoder replaces invalid bytes with utf8.RuneError.
	if l.encoding != "" && strings.ContainsRune(text, utf8.RuneError) && utf8.ValidString(text) {
		return atLine(line, "%.40q has bytes that are not %s: name the right encoding", text, l.encoding)
	}
	if !utf8.ValidString(text) {
		return atLine(line, "%.40q is not UTF-8: name the file's encoding, as in --encoding windows-1252 or gb18030", text)
	}
	if strings.IndexByte(text, 0) >= 0 {
		return atLine(line, "%.40q has a NUL byte in it: if the file is UTF-16, save it as UTF-8", text)
	}
	return nil
}

// line is one line of a text file, with its number.
type line struct {
	number int
	text   string
}

// lines yields the lines that are not blank. skipped is how many lines were read before text starts, for numbering.
func lines(text io.Reader, skipped int) iter.Seq2[line, error] {
	return func(yield func(line, error) bool) {
		scanner := bufio.NewScanner(text)
		number := skipped
		scanner.Buffer(nil, maxLineBytes)
		for scanner.Scan() && len(scanner.Bytes()) <= limit.RowBytes {
			number++
			if content := scanner.Text(); notBlank(content) && !yield(line{number, content}, nil) {
				return
			}
		}
		if err := scanner.Err(); errors.Is(err, bufio.ErrTooLong) || len(scanner.Bytes()) > limit.RowBytes {
			yield(line{}, &lineError{number + 1, errRowTooLong})
		} else if err != nil {
			yield(line{}, atLine(number+1, "the file cannot be read from here on: %w", err))
		}
	}
}
