package journal

import (
	"bufio"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// lineTest reports whether a line is to be removed.
type lineTest func(line []byte) (bool, error)

// rewrite replaces a file with a copy that lacks the matching lines, and returns how many lines matched. It leaves a file
// with no such line as it is. Served logs may be appended to meanwhile.
func rewrite(ctx context.Context, path string, matches lineTest) (removed int, err error) {
	path, err = filepath.EvalSymlinks(path) // Replacing a link would leave the lines in the file that it names.
	if err != nil {
		return 0, err
	}
	copyPath := filepath.Join(filepath.Dir(path), hiddenPrefix+filepath.Base(path)+copySuffix)
	_ = os.Remove(copyPath) // An interrupted erasure may have left it. If it stays, creating the copy fails.
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	found, err := hasMatch(ctx, file, matches)
	if err != nil || !found {
		return 0, err
	}

	copied, err := createLike(copyPath, file)
	if err != nil {
		return 0, err
	}
	defer func() {
		_ = copied.Close() // It has been synced, or is being discarded.
		if err != nil {
			_ = os.Remove(copyPath)
		}
	}()
	if isCompressed(path) {
		removed, err = filterCompressed(ctx, copied, file, matches)
	} else {
		removed, err = filterGrowing(ctx, copied, file, matches)
	}
	if err == nil {
		err = copied.Sync()
	}
	if err == nil && !isInPlace(file) {
		err = errors.New("the file was moved or deleted during the erasure; erase again")
	}
	if err == nil {
		err = os.Rename(copyPath, path)
	}
	if err != nil {
		return 0, err
	}
	return removed, syncPath(filepath.Dir(path))
}

func hasMatch(ctx context.Context, file *os.File, matches lineTest) (bool, error) {
	lines, err := scanFile(file)
	if err != nil {
		return false, err
	}
	for lines.Scan() && ctx.Err() == nil {
		if found, err := matches(lines.Bytes()); found || err != nil {
			return found, err
		}
	}
	return false, errors.Join(lines.Err(), ctx.Err())
}

// createLike creates a file with the owner and permissions of another, so that a daemon can still use a file that root
// has rewritten.
func createLike(path string, original *os.File) (*os.File, error) {
	info, err := original.Stat()
	if err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, privateMode)
	if err != nil {
		return nil, err
	}
	owner := info.Sys().(*syscall.Stat_t)
	if err := errors.Join(file.Chown(int(owner.Uid), int(owner.Gid)), file.Chmod(info.Mode().Perm())); err != nil {
		return nil, errors.Join(err, file.Close(), os.Remove(path))
	}
	return file, nil
}

// filterGrowing is filter for a file that daemons may be appending to. It locks them out only while it copies the last
// lines, and leaves the file locked.
func filterGrowing(ctx context.Context, to, from *os.File, matches lineTest) (int, error) {
	size, err := wholeLinesSize(from)
	if err != nil {
		return 0, err
	}
	early, err := filter(ctx, to, io.NewSectionReader(from, 0, size), matches)
	if err == nil {
		err = to.Sync()
	}
	if err == nil {
		err = awaitWriter(ctx, func() error { return tryLock(from) })
	}
	if err == nil {
		_, err = from.Seek(size, io.SeekStart)
	}
	if err != nil {
		return 0, err
	}
	late, err := filter(ctx, to, from, matches)
	return early + late, err
}

func filterCompressed(ctx context.Context, to, from *os.File, matches lineTest) (int, error) {
	if _, err := from.Seek(0, io.SeekStart); err != nil {
		return 0, err
	}
	text, err := gzip.NewReader(from)
	if err != nil {
		return 0, err
	}
	compressor := gzip.NewWriter(to)
	removed, err := filter(ctx, compressor, text, matches)
	return removed, errors.Join(err, compressor.Close())
}

// filter copies the lines that do not match, and returns how many lines matched.
func filter(ctx context.Context, to io.Writer, from io.Reader, matches lineTest) (removed int, _ error) {
	kept := bufio.NewWriterSize(to, batchBytes)
	lines := scanLines(from)
	for lines.Scan() && ctx.Err() == nil {
		found, err := matches(lines.Bytes())
		if found {
			removed++
		} else if err == nil {
			_, err = kept.Write(lines.Bytes())
		}
		if err != nil {
			return 0, err
		}
	}
	return removed, errors.Join(lines.Err(), ctx.Err(), kept.Flush())
}

// removeCopies deletes the copies that interrupted erasures have left of files which have since expired.
func removeCopies(folder string) error {
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), copySuffix) {
			err = errors.Join(err, os.Remove(filepath.Join(folder, entry.Name())))
		}
	}
	return err
}

// isOwnFile reports whether a path names the same regular file in every process. /dev/stdout does not, even if the
// output goes to a file.
func isOwnFile(path string) bool {
	for range 40 { // as many links as Linux follows
		isDescriptor := strings.HasPrefix(path, "/dev/fd/") || strings.HasPrefix(path, "/dev/std") || strings.HasPrefix(path, "/proc/")
		info, err := os.Lstat(path)
		if isDescriptor || err != nil || info.Mode()&fs.ModeSymlink == 0 {
			return !isDescriptor && err == nil && info.Mode().IsRegular()
		}
		target, err := os.Readlink(path)
		if err != nil {
			return false
		}
		if !filepath.IsAbs(target) {
			target = filepath.Join(filepath.Dir(path), target)
		}
		path = target
	}
	return false
}
