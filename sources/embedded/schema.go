package embedded

import (
	"context"
	"errors"
	"fmt"
	"os"
)

// The application id and the format version are in the database's header. A release that adds a version must
// migrate every earlier version.
const (
	applicationID = 0x52434f44 // "RCOD"
	// plainVersion is the version of a file whose values are all in the table kv.
	plainVersion = 1
	// stagedVersion is the version of a file in which the staged rows of a published load override rows of kv.
	stagedVersion = 2
	// expiringVersion is the version of a file whose rows can expire, with or without a published load.
	expiringVersion = 3
)

const createTables = `
	CREATE TABLE IF NOT EXISTS kv (key BLOB NOT NULL UNIQUE, value BLOB NOT NULL);
	CREATE TABLE IF NOT EXISTS load (id INTEGER NOT NULL, state TEXT NOT NULL);
	CREATE TABLE IF NOT EXISTS staged (position INTEGER PRIMARY KEY, key BLOB NOT NULL UNIQUE, value BLOB NOT NULL, is_swap INTEGER NOT NULL);
	` + createStamp

// tableSet says which of the store's tables a database has.
type tableSet int

const (
	noTables tableSet = iota
	onlyKV
	allTables
	// expiringTables are allTables, with the column expires.
	expiringTables
)

// checkFormat returns which tables a database has. It fails unless the database is empty, or is a store that this
// release can read.
func checkFormat(c *conn) (tableSet, error) {
	var application, version, tables, addedTables int
	err := c.queryRow(`SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema),
		(SELECT count(*) FROM sqlite_schema WHERE name IN ('load', 'staged', 'stamp'))
		FROM pragma_application_id, pragma_user_version`, &application, &version, &tables, &addedTables)
	switch {
	case err != nil:
		return noTables, err
	case application != applicationID && tables > 0:
		return noTables, errors.New("it is another program's database")
	case application != applicationID:
		return noTables, nil
	case version < plainVersion || version > expiringVersion:
		return noTables, fmt.Errorf("it is in format %d, and this recod reads formats up to %d: use a newer recod", version, expiringVersion)
	case version == expiringVersion:
		return expiringTables, nil
	case addedTables < 3:
		return onlyKV, nil
	}
	return allTables, nil
}

// checkTables returns errReopen if the file's tables have changed since it was set up. That happens at the first write
// with a TTL, and when an older backup is restored into the file. Both change only the WAL, so inspect cannot tell.
func (f *file) checkTables(c *conn) error {
	if f.tables < allTables {
		return nil
	}
	has, err := checkFormat(c)
	if err != nil || has == f.tables {
		return err
	}
	f.markOutdated()
	return errReopen
}

// setUp creates any missing tables, and turns on WAL mode, which a copy made by VACUUM INTO lacks.
func (f *file) setUp(ctx context.Context, create bool) error {
	has, err := checkFormat(f.writer)
	if err != nil {
		return err
	}
	if has == noTables && !create {
		return errEmpty
	}
	var mode string
	if err := f.writer.queryRow("PRAGMA journal_mode", &mode); err != nil {
		return err
	}
	if mode != "wal" {
		if err := f.writer.execScript("PRAGMA journal_mode = wal; PRAGMA schema_version"); err != nil { // The read creates the WAL.
			return err
		}
	}
	if err := f.openWAL(os.O_RDWR); err != nil {
		return err
	}
	if has >= allTables && mode == "wal" {
		return nil
	}
	script := createTables
	if has == noTables {
		script += fmt.Sprintf("; PRAGMA application_id = %d; PRAGMA user_version = %d", applicationID, plainVersion)
	}
	if err := f.transact(ctx, func(c *conn) error { return c.execScript(script) }); err != nil {
		return err
	}
	return f.restartWAL(ctx)
}
