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

// The header, and what shows a column's spelling, are looked for this far into a file.
const headBytes = 1 << 20

// longestLine is the longest row with its line ending.
const longestLine = limit.RowBytes + len("\r\n")

var (
	errRowTooLong = fmt.Errorf("the row is longer than the limit of %d MiB; is a quote not closed?", limit.RowBytes>>20)
	errEmpty      = errors.New("the file is empty")
)

// row is one row of the file, with a cell for each column of the layout.
type row struct {
	line  int
	cells []cell
}

type cell struct {
	text    string
	parts   []cell // of an array, if it is one
	number  bool   // a number in JSON or Parquet, whose point is no one's guess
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
			text = bufio.NewReaderSize(text, longestLine)
			head, err = text.Peek(longestLine)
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

// openText returns a file's text, in UTF-8 and with lines that end in a newline, and the head of that.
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

// otherFormat names a binary format of tables that recod does not read.
func otherFormat(head []byte) string {
	for magic, name := range map[string]string{"ORC": "ORC", "ARROW1": "Arrow, or Feather", "Obj\x01": "Avro"} {
		if bytes.HasPrefix(head, []byte(magic)) && bytes.IndexByte(head, 0) >= 0 {
			return name
		}
	}
	return ""
}

// endsLinesWithCR reports whether the first line ends as Excel for Mac ends them.
func endsLinesWithCR(head []byte) bool {
	end := bytes.IndexAny(head, "\r\n")
	return end >= 0 && !bytes.HasPrefix(bytes.TrimLeft(head[end:], "\r"), []byte("\n"))
}

// decode returns a file's text as UTF-8. Bytes that are not are passed on, to be refused at their line.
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

func (l *layout) checkText(line int, text string) error {
	if l.encoding != "" && strings.ContainsRune(text, utf8.RuneError) && utf8.ValidString(text) { // a decoder's stand-in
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

// line is one line of a file that has a row on each.
type line struct {
	number int
	text   string
}

// lines returns the lines that are not blank, given how many have been skipped.
func lines(text io.Reader, skipped int) iter.Seq2[line, error] {
	return func(yield func(line, error) bool) {
		scanner := bufio.NewScanner(text)
		number := skipped
		scanner.Buffer(nil, longestLine)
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
