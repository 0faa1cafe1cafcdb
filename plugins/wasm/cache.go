package wasm

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// The disk cache has a directory for each module, so that one can be removed without the others.
const (
	cacheDir      = "wasm-cache"
	modulesCached = 32
)

// compileCached compiles through the disk cache. It removes a damaged entry, and does without a cache that
// cannot be written.
func (m *module) compileCached(code []byte) error {
	if m.setting.CacheDir == "" {
		return m.compileUncached(code)
	}
	root := filepath.Join(m.setting.CacheDir, cacheDir)
	dir := filepath.Join(root, m.setting.Code.String())
	wasCached := largestFile(dir) > 0
	cacheErr := m.compileIn(code, dir)
	if cacheErr == nil {
		if err := errors.Join(os.Chtimes(dir, time.Time{}, time.Now()), prune(root)); err != nil {
			m.setting.Log.Warn("the cache of compiled plugins cannot be cleaned up", "error", err)
		}
		return nil
	}
	// A cached module that is refused now, perhaps for lack of free memory, may load next time, so its entry stays.
	if !wasCached || isWazeroError(cacheErr) {
		_ = os.RemoveAll(dir)
	}
	if !isWazeroError(cacheErr) {
		return cacheErr
	}
	err := m.compileUncached(code)
	if err == nil {
		m.setting.Log.Warn("compiled without the disk cache", "error", cacheErr)
	}
	return err
}

// compileUncached passes the machine code through a temporary directory, if it can write one.
func (m *module) compileUncached(code []byte) error {
	if dir, err := os.MkdirTemp("", "recod-wasm"); err == nil {
		defer os.RemoveAll(dir)
		if err := m.compileIn(code, dir); !isWazeroError(err) {
			return err
		}
	}
	return m.compileIn(code, "")
}

// prune removes all but the modulesCached modules that were loaded last.
func prune(root string) error {
	entries, err := os.ReadDir(root)
	var dirs []os.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil { // else another process has just removed it
			dirs = append(dirs, info)
		}
	}
	slices.SortFunc(dirs, func(a, b os.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, old := range dirs[min(len(dirs), modulesCached):] {
		err = errors.Join(err, os.RemoveAll(filepath.Join(root, old.Name())))
	}
	return err
}
