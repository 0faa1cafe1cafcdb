// Package resource tracks the files that rules name, such as a plugin's code or a step's model.
//
// Each file is watched, so that a change to it reloads the rules. Its digest is part of the rules' digest.
// What is made from the file is pooled, so that a reload does not make it again while the file is unchanged.
package resource

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"

	"github.com/recod/recod/internal/pool"
)

// Pool keeps resources for as long as any version of the rules uses them. Its zero value is empty.
type Pool struct{ open pool.Pool }

// Lease holds the resources of one version of the rules. It is not safe for concurrent use.
type Lease struct {
	*pool.Lease
	// Stamps has a stamp of every file that was asked for, even if the file was missing or unusable.
	Stamps []Stamp
}

// Lease returns a lease that holds nothing yet.
func (p *Pool) Lease() *Lease { return &Lease{Lease: p.open.Lease()} }

// Watch adds a file to the watched files, and returns its digest. It refuses a file of more than maxBytes,
// unless maxBytes is 0.
func (l *Lease) Watch(path string, maxBytes int64) (Digest, error) {
	stamp := stampOf(path) // The stamp comes first, so that a change during the read causes another reload.
	l.Stamps = append(l.Stamps, stamp)
	if maxBytes > 0 && stamp.info != nil && stamp.info.Size() > maxBytes {
		return Digest{}, fmt.Errorf("it is larger than the limit of %d MiB", maxBytes>>20)
	}
	return DigestOf(path)
}

// Format says how a kind reads one of its files.
type Format struct {
	// Name tells this format from any other in which the same file might be read.
	Name     string
	MaxBytes int64
	// PerNode marks a file that may differ between nodes with the same rules, as credentials do. It is left out of
	// the rules' digest.
	PerNode bool
	// Parse turns the file's contents into a value, which all requests will share.
	Parse func(data []byte) (any, error)
}

// File is a file that has been parsed.
type File struct {
	Value  any
	Digest Digest
}

// Close lets a pool hold a File, which has nothing to release.
func (File) Close() error { return nil }

// Load watches and parses a file. It reuses the value of any lease that has loaded the same contents.
func (l *Lease) Load(format Format, path string) (File, error) {
	digest, err := l.Watch(path, format.MaxBytes)
	if err != nil {
		return File{}, err
	}
	held, err := l.Hold(format.Name+" "+digest.String(), func() (io.Closer, error) {
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		if sha256.Sum256(data) != digest {
			return nil, fmt.Errorf("%s changed while it was being read", path)
		}
		parsed, err := format.Parse(data)
		return File{parsed, digest}, err
	})
	if err != nil {
		return File{}, err
	}
	return held.(File), nil
}
