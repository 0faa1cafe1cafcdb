package setaside

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/recod/recod/internal/limit"
)

// Expire deletes the old messages of all inputs, including inputs that the rules no longer have.
func Expire(dataDir string) error {
	return eachFile(dataDir, func(path string, entry fs.DirEntry) error {
		info, err := entry.Info()
		if err != nil || time.Since(info.ModTime()) < limit.SetAsideAge {
			return err
		}
		return remove(path)
	})
}

// Erase deletes each message that has one of the ids as a whole word, and returns how many it deleted. A message that was set
// aside need not be JSON, so there is no telling which of its values is the user.
func Erase(dataDir string, ids []string) (erased int, _ error) {
	quoted := make([]string, len(ids))
	for i, id := range ids {
		quoted[i] = regexp.QuoteMeta(id)
	}
	word, err := regexp.Compile(`(^|[^0-9A-Za-z])(` + strings.Join(quoted, "|") + `)($|[^0-9A-Za-z])`)
	if err != nil {
		return 0, err
	}
	err = eachFile(dataDir, func(path string, _ fs.DirEntry) error {
		data, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if m, err := decode(data); err == nil {
			data = m.Body
		}
		if !mentions(data, word) {
			return nil
		}
		erased++
		return remove(path)
	})
	return erased, err
}

// mentions reports whether a body matches a pattern, as it is or once its JSON escapes are undone.
func mentions(body []byte, pattern *regexp.Regexp) bool {
	if pattern.Match(body) {
		return true
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	for {
		token, err := decoder.Token()
		if err != nil {
			return false
		}
		if text, ok := token.(string); ok && pattern.MatchString(text) {
			return true
		}
	}
}

// eachFile visits the files of all inputs. It goes on after an error, and ignores a file that is deleted meanwhile.
func eachFile(dataDir string, visit func(path string, entry fs.DirEntry) error) error {
	var failures []error
	_ = filepath.WalkDir(root(dataDir), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && entry.Name() != attemptFile {
			err = visit(path, entry)
		}
		if !errors.Is(err, fs.ErrNotExist) {
			failures = append(failures, err)
		}
		return nil
	})
	return errors.Join(failures...)
}
