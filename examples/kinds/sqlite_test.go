package main

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/recod/recod/kind/kindtest"
)

func TestTheStoreConforms(t *testing.T) {
	path := filepath.Join(t.TempDir(), "test.db")
	kindtest.Store(t, sqliteStore, fmt.Sprintf("path: %q, timeout: 1m", path))
}
