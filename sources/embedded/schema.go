package embedded

import (
	"context"
	"errors"
	"fmt"
	"os"
)

// These are in the file's header. A later version must migrate every earlier one.
const (
	applicationID = 0x52434f44 // "RCOD"
	// A file is in version 1 whenever the table kv holds all its values.
	plainVersion = 1
	// It is in version 2 while the rows of a published load override some of them.
	stagedVersion = 2
)

const createTables = `
	CREATE TABLE IF NOT EXISTS kv (key BLOB NOT NULL UNIQUE, value BLOB NOT NULL);
	CREATE TABLE IF NOT EXISTS load (id INTEGER NOT NULL, state TEXT NOT NULL);
	CREATE TABLE IF NOT EXISTS staged (position INTEGER PRIMARY KEY, key BLOB NOT NULL UNIQUE, value BLOB NOT NULL, is_swap INTEGER NOT NULL);
	` + createStamp

// contents is how much of the schema a database has.
type contents int

const (
	noTables contents = iota
	onlyKV
	allTables
)

// checkFormat returns an error unless a database is empty or is a store that this release reads.
func checkFormat(c *conn) (contents, error) {
	var application, version, tables, newer int
	err := c.row(`SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema),
		(SELECT count(*) FROM sqlite_schema WHERE name IN ('load', 'staged', 'stamp'))
		FROM pragma_application_id, pragma_user_version`, &application, &version, &tables, &newer)
	switch {
	case err != nil:
		return noTables, err
	case application != applicationID && tables > 0:
		return noTables, errors.New("it is another program's database")
	case application != applicationID:
		return noTables, nil
	case version != plainVersion && version != stagedVersion:
		return noTables, fmt.Errorf("it is in format %d, and this recod reads formats up to %d: use a newer recod", version, stagedVersion)
	case newer < 3:
		return onlyKV, nil
	}
	return allTables, nil
}

// checkTables returns errReopen if the file has lost tables since it was set up, as when an older backup is
// restored into it. That changes only the WAL, so inspect cannot see it.
func (f *file) checkTables(c *conn) error {
	if !f.hasAllTables {
		return nil
	}
	has, err := checkFormat(c)
	if err != nil || has == allTables {
		return err
	}
	f.markOutdated()
	return errReopen
}

// setUp gives a database WAL mode, which a copy made by VACUUM INTO lacks, and any tables that it is missing.
func (f *file) setUp(ctx context.Context, create bool) error {
	has, err := checkFormat(f.writer)
	if err != nil {
		return err
	}
	if has == noTables && !create {
		return errEmpty
	}
	var mode string
	if err := f.writer.row("PRAGMA journal_mode", &mode); err != nil {
		return err
	}
	if mode != "wal" {
		if err := f.writer.script("PRAGMA journal_mode = wal; PRAGMA schema_version"); err != nil { // The read creates the WAL.
			return err
		}
	}
	if err := f.openWAL(os.O_RDWR); err != nil {
		return err
	}
	if has == allTables && mode == "wal" {
		return nil
	}
	script := createTables
	if has == noTables {
		script += fmt.Sprintf("; PRAGMA application_id = %d; PRAGMA user_version = %d", applicationID, plainVersion)
	}
	if err := f.transact(ctx, func(c *conn) error { return c.script(script) }); err != nil {
		return err
	}
	return f.settle(ctx)
}
