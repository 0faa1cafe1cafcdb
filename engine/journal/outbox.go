package journal

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"
)

// If the journal is a topic, a node writes its files to the outbox, and deletes each once the brokers have its lines.
// The files in the journal's own folder are from before that. They are sent too, but they stay until keep removes them,
// so a mistake in the topic's name or retention does not cost a site its past.
const outboxName = "journal-outbox"

func outboxOf(dataDir string) string { return filepath.Join(dataDir, outboxName) }

// sentList records which files of the journal's own folder one topic has been sent.
type sentList struct {
	path  string
	names map[string]struct{}
}

// readSentList reads a topic's list. A topic that is deleted and made again has a new id, and so a new list.
func readSentList(dataDir string, t topic, state topicState) (*sentList, error) {
	name := fmt.Sprintf("_sent-v1-%016x", xxhash.Sum64String(t.Topic+"/"+state.id.String()))
	list := &sentList{filepath.Join(outboxOf(dataDir), name), map[string]struct{}{}}
	text, err := os.ReadFile(list.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for line := range strings.Lines(string(text)) {
		list.names[strings.TrimSuffix(line, "\n")] = struct{}{}
	}
	return list, nil
}

// lacking returns the files in the journal's own folder that the list does not have.
func (l *sentList) lacking(dataDir string) ([]string, error) {
	paths, err := filesUnder(Folder(dataDir))
	return slices.DeleteFunc(paths, func(path string) bool { return has(l.names, listedName(dataDir, path)) }), err
}

// listedName returns a file's path within the journal's own folder, as a sentList spells it.
func listedName(dataDir, path string) string {
	folder, _ := filepath.Rel(Folder(dataDir), filepath.Dir(path)) // The file was found in that folder.
	return filepath.Join(folder, nameOf(path))
}

// add records a file. The list is not synced, because a file that it loses is only sent again.
func (l *sentList) add(name string) error {
	l.names[name] = struct{}{}
	file, err := os.OpenFile(l.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, privateMode)
	if err != nil {
		return err
	}
	_, err = file.WriteString(name + "\n")
	return errors.Join(err, file.Close())
}

// unsentFiles returns the files of a data directory whose lines a topic may lack.
func unsentFiles(dataDir string, t topic, state topicState) ([]string, error) {
	sent, err := readSentList(dataDir, t, state)
	if err != nil {
		return nil, err
	}
	waiting, waitingErr := filesUnder(outboxOf(dataDir))
	earlier, earlierErr := sent.lacking(dataDir)
	return append(earlier, waiting...), errors.Join(waitingErr, earlierErr)
}

// unlessErasing calls do, unless an erasure is at work in a folder. It keeps erasures out meanwhile.
func unlessErasing(folder string, do func() error) error {
	lock, err := os.Open(folder)
	if err != nil {
		return err
	}
	defer lock.Close()
	err = tryLock(lock)
	if errors.Is(err, errLocked) {
		return nil
	}
	if err != nil {
		return err
	}
	return do()
}

// reclaimOutbox moves the outbox's finished files to the journal's own folder, for a journal that is no longer a topic.
func reclaimOutbox(dataDir string) error {
	return unlessErasing(outboxOf(dataDir), func() error {
		paths, err := filesUnder(outboxOf(dataDir))
		for _, path := range slices.DeleteFunc(paths, isOpen) {
			err = errors.Join(err, os.Rename(path, filepath.Join(Folder(dataDir), filepath.Base(path))))
		}
		return err
	})
}
