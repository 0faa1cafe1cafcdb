package testservers

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// built returns the path of what a target of the Makefile fetches or builds for a server.
func built(server, target string) (string, error) {
	module, err := exec.CommandContext(context.Background(), "go", "env", "GOMOD").Output()
	if err != nil {
		return "", err
	}
	path := filepath.Join(filepath.Dir(strings.TrimSpace(string(module))), "build", target)
	if _, err := os.Stat(path); err != nil {
		return "", fmt.Errorf("%s %w: `make %s` fetches it", server, errNotInstalled, target)
	}
	return path, nil
}

// classPath returns the Java class path of the jars that a target of the Makefile fetches for a server.
func classPath(server, target string) (string, error) {
	if err := installed("java"); err != nil {
		return "", err
	}
	jars, err := built(server, target)
	return filepath.Join(jars, "*"), err
}
