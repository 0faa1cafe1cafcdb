package testservers

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// classPath returns the Java class path of the jars that a target of the Makefile fetches for a server.
func classPath(server, target string) (string, error) {
	module, err := exec.CommandContext(context.Background(), "go", "env", "GOMOD").Output()
	if err != nil {
		return "", err
	}
	jars := filepath.Join(filepath.Dir(strings.TrimSpace(string(module))), "build", target)
	if _, err := os.Stat(jars); err != nil {
		return "", fmt.Errorf("%s %w: `make %s` fetches it", server, ErrNotInstalled, target)
	}
	return filepath.Join(jars, "*"), nil
}
