package host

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

// DigestOf reads a file.
func DigestOf(path string) (d Digest, err error) {
	if info, err := os.Stat(path); err != nil {
		return d, err
	} else if !info.Mode().IsRegular() {
		return d, fmt.Errorf("%s is not a file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return d, err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return Digest(hash.Sum(nil)), err
}

// Stamp is a file as it was at some time, which tells of a change without reading megabytes.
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
