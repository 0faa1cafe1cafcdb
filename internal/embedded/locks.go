package embedded

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
)

type lockKind bool

const shared, exclusive lockKind = false, true

func awaitLock(ctx context.Context, file *os.File) error {
	return whileLocked(ctx, func() error { return tryLock(file, exclusive) })
}

// lockDirectory keeps other processes from opening or closing a database, until what it returns is closed.
func lockDirectory(ctx context.Context, database string) (io.Closer, error) {
	dir, err := os.Open(filepath.Dir(database))
	if err != nil {
		return nil, err
	}
	if err := awaitLock(ctx, dir); err != nil {
		return nil, errors.Join(err, dir.Close())
	}
	return dir, nil
}
