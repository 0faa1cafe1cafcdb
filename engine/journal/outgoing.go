package journal

import (
	"errors"
	"io"
	"os"
)

// outgoing is a file that is being sent. It may still be growing, and an erasure may replace it.
type outgoing struct {
	// acknowledged is the logged time of the last line that the brokers have, in Unix microseconds.
	acknowledged int64

	reader *lineReader // nil if the file must be read again from its start
	size   int64       // of the part that the reader has been given
	ids    identifier
	// skips is set until the reader has passed the lines that were logged before acknowledged.
	skips bool
}

// refresh lets next return the lines that the file at path has gained.
func (o *outgoing) refresh(path string) error {
	named, err := os.Stat(path)
	if err != nil {
		return err
	}
	if o.reader != nil {
		if held, err := o.reader.file.Stat(); err != nil || !os.SameFile(held, named) {
			o.rewind()
		}
	}
	if o.reader == nil {
		reader := &lineReader{path: path}
		if err := reader.open(); err != nil {
			reader.close()
			return err
		}
		*o = outgoing{acknowledged: o.acknowledged, reader: reader, skips: o.acknowledged != 0}
	}
	if isCompressed(path) {
		return nil
	}
	size := named.Size()
	if isOpen(path) {
		size, err = wholeLinesSize(o.reader.file)
		if err != nil {
			return err
		}
	}
	o.reader.scanner = scanLines(io.NewSectionReader(o.reader.file, o.size, max(size-o.size, 0)))
	o.size = size
	return nil
}

// next returns the next line, or nil if there is none. It gives the error of each damaged line to skip, and goes on.
func (o *outgoing) next(skip func(error)) (*Line, lineID, error) {
	for {
		err := o.reader.advance()
		if err != nil && o.reader.scanner.Err() == nil && !errors.Is(err, errNewer) {
			if !o.skips {
				skip(err)
			}
			continue
		}
		line := o.reader.line
		if line == nil {
			return nil, lineID{}, err
		}
		o.skips = o.skips && line.Logged.UnixMicro() < o.acknowledged
		if !o.skips {
			return line, o.ids.idOf(line), nil
		}
	}
}

// rewind closes the file. After the next refresh, the lines go on from the microsecond of the last acknowledged line.
func (o *outgoing) rewind() {
	if o.reader != nil {
		o.reader.close()
		o.reader = nil
	}
}
