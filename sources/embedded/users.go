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
	usersFormat  = "recod users %d\ndatabase %d %d\nwal %d %d\n"
)

// fileID identifies a file. An inode number can be reused once its file is deleted and closed, so fileID also has the
// birth time, which is 0 if the file system does not record it.
type fileID struct {
	inode uint64
	birth int64
}

func fileIDOf(file *os.File) fileID {
	info, err := file.Stat()
	if err != nil {
		return fileID{}
	}
	return fileID{inodeOf(info), birthOf(file)}
}

// usersRecord is the content of the users file: which database and which WAL the users have open. The users of a
// database are the processes that have it open for writing.
type usersRecord struct {
	version       int
	database, wal fileID
}

// readUsers parses the users file. The record is valid if it is complete and in the version that this release writes.
func readUsers(users io.Reader) (r usersRecord, valid bool) {
	_, err := fmt.Fscanf(users, usersFormat, &r.version, &r.database.inode, &r.database.birth, &r.wal.inode, &r.wal.birth)
	return r, err == nil && r.version == usersVersion
}

// recordUsers writes the usersRecord if the users file is still empty. SQLite must have created the WAL.
func (f *file) recordUsers() error {
	info, err := f.users.Stat()
	if err != nil || info.Size() > 0 {
		return err
	}
	database := fileIDOf(f.raw.File)
	wal := fileIDOf(f.wal)
	_, err = fmt.Fprintf(f.users, usersFormat, usersVersion, database.inode, database.birth, wal.inode, wal.birth)
	return err
}

// hasOrphanedWAL reports whether the recorded WAL is still at the path while the recorded database is not. A
// directory that was copied whole has no orphan, because its WAL is a new file too.
func (f *file) hasOrphanedWAL(r usersRecord) bool {
	wal, err := os.Open(f.realPath + walSuffix)
	if err != nil {
		return false
	}
	defer wal.Close()
	return fileIDOf(wal) == r.wal && fileIDOf(f.raw.File) != r.database
}

// hasForeignWAL reports whether the WAL at the path belongs to a database that was there before.
func (f *file) hasForeignWAL() (bool, error) {
	if text, err := os.ReadFile(f.realPath + usersSuffix); err == nil {
		record, valid := readUsers(bytes.NewReader(text))
		if valid && record.wal.birth != 0 && f.hasOrphanedWAL(record) {
			return true, nil
		}
	}
	wal, err := os.Open(f.realPath + walSuffix)
	if err != nil {
		return false, unlessMissing(err)
	}
	defer wal.Close()
	return isForeign(wal, f.raw)
}

// join makes this process one of the database's users. It first sets aside any WAL that belongs to a database that
// was at the path before. The caller must hold lockOpening.
func (f *file) join() error {
	users, err := os.Open(f.realPath + usersSuffix)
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

// joinOthers joins the processes that already have this database open.
func (f *file) joinOthers() error {
	foreign, err := f.hasForeignWAL()
	if err != nil {
		return err
	}
	if foreign {
		return errBusy // The file was overwritten. The other users close it once they notice.
	}
	f.users, err = os.Open(f.realPath + usersSuffix)
	if err != nil {
		return err
	}
	return tryLock(f.users, shared)
}

// joinFirst makes this process the database's first user, with a new users file.
func (f *file) joinFirst() error {
	foreign, err := f.hasForeignWAL()
	if foreign {
		err = f.setWALAside(newKeptSuffix()) // No process is left to checkpoint the WAL into its own database.
	}
	if err != nil {
		return err
	}
	if err := f.removeSideFile(usersSuffix); err != nil {
		return err
	}
	f.users, err = f.openSideFile(usersSuffix, os.O_RDWR|os.O_EXCL)
	if err != nil {
		return err
	}
	return tryLock(f.users, shared)
}

// leave undoes join, after the connections are closed. reason is why the file is stale, or nil. The caller must hold
// lockOpening.
func (f *file) leave(reason error) error {
	if !isAt(f.users, f.realPath+usersSuffix) {
		return nil // The files at the path are those of another database now.
	}
	detached := errors.Is(reason, errMoved) || errors.Is(reason, errWALLost)
	if !detached && errors.Is(tryLock(f.users, exclusive), errBusy) {
		return nil // Other processes still use the database.
	}
	var err error
	if (detached || errors.Is(reason, errOverwritten)) && !isReplaced(f.wal, f.realPath+walSuffix) {
		err = f.setWALAside(setAsideSuffix)
	}
	return errors.Join(err, f.removeSideFile(usersSuffix), f.removeSideFile(loadSuffix))
}

// setWALAside renames the WAL so that SQLite cannot apply it to the file at the path. It removes an empty WAL.
func (f *file) setWALAside(suffix string) error {
	if err := errors.Join(f.removeSideFile(shmSuffix), f.removeSideFile(loadSuffix)); err != nil {
		return err
	}
	if info, err := os.Stat(f.realPath + walSuffix); err != nil || info.Size() == 0 {
		return f.removeSideFile(walSuffix)
	}
	f.logger.Warn("the write-ahead log belongs to a file that was replaced, and is set aside", "path", f.realPath+suffix)
	return os.Rename(f.realPath+walSuffix, f.realPath+suffix)
}
