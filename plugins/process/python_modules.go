package process

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/recod/recod/rules/resource"
)

// importDir returns the directory that a script imports its own modules from. For a link, that is its target's directory.
func importDir(script string) (string, error) {
	target, err := filepath.EvalSymlinks(script)
	return filepath.Dir(target), err
}

// modulesIn returns the .py files in a directory, and those of the packages there, such as the SDK.
func modulesIn(dir string) (modules []string) {
	entries, _ := os.ReadDir(dir) // Python cannot import from a directory that cannot be read.
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		switch {
		case strings.HasPrefix(entry.Name(), "."): // such as an editor's lock file
		case isFile(filepath.Join(path, "__init__.py")):
			modules = append(modules, modulesIn(path)...)
		case filepath.Ext(path) == ".py" && isFile(path):
			modules = append(modules, path)
		}
	}
	return modules
}

// digestWithModules returns one digest of a script and of the names and contents of its modules. It does not depend on
// where their directory is. Rules hold these digests, so what is hashed must not change between releases.
func digestWithModules(script string) (resource.Digest, error) {
	dir, err := importDir(script)
	if err != nil {
		return resource.Digest{}, err
	}
	digest, err := resource.DigestOf(script)
	if err != nil {
		return resource.Digest{}, err
	}
	listing := fmt.Appendln(nil, digest)
	for _, module := range modulesIn(dir) {
		digest, err := resource.DigestOf(module)
		if err != nil {
			return resource.Digest{}, err
		}
		listing = fmt.Appendf(listing, "%s %s\x00", digest, strings.TrimPrefix(module, dir))
	}
	return sha256.Sum256(listing), nil
}
