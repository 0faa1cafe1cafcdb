package embedded

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

const (
	usersVersion = 1
	usersLayout  = "recod users %d\ndatabase %d %d\nwal %d %d\n"
)

// identity tells a file from all others. An inode alone does so only while the file is open.
type identity struct {
	inode uint64
	birth int64
}

func identityOf(file *os.File) identity {
	info, err := file.Stat()
	if err != nil {
		return identity{}
	}
	return identity{inodeOf(info), birthOf(file)}
}

// usersRecord is the text of the users file: which database and which WAL its users opened.
type usersRecord struct {
	version       int
	database, wal identity
}

// readUsers reports whether the text is a whole record in the version that this release writes.
func readUsers(users io.Reader) (r usersRecord, valid bool) {
	_, err := fmt.Fscanf(users, usersLayout, &r.version, &r.database.inode, &r.database.birth, &r.wal.inode, &r.wal.birth)
	return r, err == nil && r.version == usersVersion
}

// recordUsers fills a new users file, once SQLite has created the WAL.
func (f *file) recordUsers() error {
	info, err := f.users.Stat()
	if err != nil || info.Size() > 0 {
		return err
	}
	database := identityOf(f.raw.File)
	wal := identityOf(f.wal)
	_, err = fmt.Fprintf(f.users, usersLayout, usersVersion, database.inode, database.birth, wal.inode, wal.birth)
	return err
}

// hasOrphanedWAL reports whether the recorded WAL is still here, beside another database than its own.
// In a folder that was copied whole, the WAL is not the recorded one either.
func (f *file) hasOrphanedWAL(r usersRecord) bool {
	wal, err := os.Open(f.real + walSuffix)
	if err != nil {
		return false
	}
	defer wal.Close()
	return identityOf(wal) == r.wal && identityOf(f.raw.File) != r.database
}

// hasForeignWAL reports whether the WAL at the path belongs to a database that was there before.
func (f *file) hasForeignWAL() (bool, error) {
	if text, err := os.ReadFile(f.real + usersSuffix); err == nil {
		record, valid := readUsers(bytes.NewReader(text))
		if valid && record.wal.birth != 0 && f.hasOrphanedWAL(record) {
			return true, nil
		}
	}
	wal, err := os.Open(f.real + walSuffix)
	if err != nil {
		return false, unlessMissing(err)
	}
	defer wal.Close()
	return isForeign(wal, f.raw)
}

// join makes this process one of the database's users. First it clears away a WAL that belongs to a
// database that was here before. The caller must hold lockOpening.
func (f *file) join() error {
	users, err := os.Open(f.real + usersSuffix)
	if errors.Is(err, fs.ErrNotExist) {
		return f.joinFirst()
	}
	if err != nil {
		return err
	}
	defer users.Close()
	err = tryLock(users, exclusive)
	if err == nil { // No process holds the lock, so the last users were killed.
		return f.joinFirst()
	}
	if !errors.Is(err, errBusy) {
		return err
	}
	record, valid := readUsers(users)
	switch {
	case record.version > usersVersion:
		return errors.New("a newer recod has it open: use that release, or stop it first")
	case valid && record.database.inode == inodeOf(f.info):
		return f.joinOthers()
	case valid && f.hasOrphanedWAL(record): // The users have yet to notice that their file was replaced.
		if err := f.setWALAside(setAsideSuffix); err != nil {
			return err
		}
		return f.joinFirst()
	}
	// The WAL may be in use, so only its users can move it.
	return fmt.Errorf("%w, and %s does not describe this store: stop the processes that use it", errBusy, users.Name())
}

func (f *file) joinOthers() error {
	foreign, err := f.hasForeignWAL()
	if err != nil {
		return err
	}
	if foreign {
		return errBusy // The file was overwritten under them, and they let go of it once they notice.
	}
	f.users, err = os.Open(f.real + usersSuffix)
	if err != nil {
		return err
	}
	return tryLock(f.users, shared)
}

func (f *file) joinFirst() error {
	foreign, err := f.hasForeignWAL()
	if foreign {
		err = f.setWALAside(newKeptSuffix()) // No process is left to copy it into its own database.
	}
	if err != nil {
		return err
	}
	if err := f.remove(usersSuffix); err != nil {
		return err
	}
	f.users, err = f.create(usersSuffix, os.O_RDWR|os.O_EXCL)
	if err != nil {
		return err
	}
	return tryLock(f.users, shared)
}

// leave undoes join, once the connections are closed. The caller must hold lockOpening.
func (f *file) leave(reason error) error {
	if !isAt(f.users, f.real+usersSuffix) {
		return nil // The files at the path are those of another database now.
	}
	detached := errors.Is(reason, errMoved) || errors.Is(reason, errWALLost)
	if !detached && errors.Is(tryLock(f.users, exclusive), errBusy) {
		return nil // Others use it still.
	}
	var err error
	if (detached || errors.Is(reason, errOverwritten)) && !isReplaced(f.wal, f.real+walSuffix) {
		err = f.setWALAside(setAsideSuffix)
	}
	return errors.Join(err, f.remove(usersSuffix), f.remove(loadSuffix))
}

func (f *file) setWALAside(suffix string) error {
	if err := errors.Join(f.remove(shmSuffix), f.remove(loadSuffix)); err != nil {
		return err
	}
	if info, err := os.Stat(f.real + walSuffix); err != nil || info.Size() == 0 {
		return f.remove(walSuffix)
	}
	f.logger.Warn("the write-ahead log belongs to a file that was replaced, and is set aside", "path", f.real+suffix)
	return os.Rename(f.real+walSuffix, f.real+suffix)
}
