package resource

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
)

// Digest is the SHA-256 of a file.
type Digest [sha256.Size]byte

func (d Digest) String() string { return hex.EncodeToString(d[:]) }

// DigestOf reads a file and returns its digest.
func DigestOf(path string) (Digest, error) {
	info, err := os.Stat(path)
	if err != nil {
		return Digest{}, err
	}
	if !info.Mode().IsRegular() { // Opening a named pipe would block.
		return Digest{}, fmt.Errorf("%s is not a file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return Digest{}, err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return Digest(hash.Sum(nil)), err
}

// Stamp is a file's metadata at some moment. Comparing stamps detects a change without reading the file.
type Stamp struct {
	path string
	info os.FileInfo // nil if there was no such file
}

func stampOf(path string) Stamp {
	info, _ := os.Stat(path)
	return Stamp{path, info}
}

// Again returns a stamp of the same path as it is now.
func (s Stamp) Again() Stamp { return stampOf(s.path) }

// Equal reports whether two stamps are of the same file, unchanged.
func (s Stamp) Equal(other Stamp) bool {
	a, b := s.info, other.info
	if a == nil || b == nil {
		return a == nil && b == nil
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.Mode() == b.Mode() && a.ModTime().Equal(b.ModTime())
}
