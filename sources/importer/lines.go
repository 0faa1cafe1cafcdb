package importer

import (
	"errors"
	"io"
	"os"
	"strings"
)

// ReadLines calls do with each line of an input that is not blank, with spaces trimmed. An error starts with its file
// and line.
func ReadLines(in Input, progress func(done, total int64), do func(text string) error) error {
	pass := &readPass{Input: in, layout: &layout{}, options: Options{Reading: progress}}
	for part := range max(len(in.parts), 1) {
		// Every part starts at line 0, so an error is located in the latest part.
		pass.starts = append(pass.starts, 0)
		if err := pass.readLines(part, do); err != nil {
			if _, located := errors.AsType[*lineError](err); !located {
				err = &lineError{0, err}
			}
			return pass.locate(err)
		}
	}
	return nil
}

func (r *readPass) readLines(part int, do func(text string) error) error {
	file := r.stream
	if file == nil {
		opened, err := os.Open(r.parts[part])
		if err != nil {
			return err
		}
		defer opened.Close()
		file = opened
	}
	text, _, err := openText(io.TeeReader(file, r), "")
	if err != nil {
		return err
	}
	for l, err := range lines(text, 0) {
		if err == nil {
			err = r.layout.checkText(l.number, l.text)
		}
		if err != nil {
			return err
		}
		if err := do(strings.TrimSpace(l.text)); err != nil {
			return &lineError{l.number, err}
		}
	}
	return nil
}
