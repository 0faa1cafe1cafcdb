package version

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/recod/recod/internal/testservers"
)

const module = "example.com/program"

// clone is a git repository of a program that prints its version with this package. It stands in for recod, which
// would be compiled again for each way of installing it.
type clone struct {
	t        *testing.T
	dir, bin string
	// proxy is a folder that serves as the only module proxy.
	proxy string
	env   []string
}

func newClone(t *testing.T) *clone {
	if _, err := exec.LookPath("git"); err != nil {
		testservers.SkipMissing(t, "git")
	}
	c := &clone{t: t, dir: t.TempDir(), bin: t.TempDir(), proxy: t.TempDir()}
	c.env = append(os.Environ(), "GOBIN="+c.bin, "GOMODCACHE="+t.TempDir(), "GOFLAGS=-modcacherw", "GOWORK=off",
		"GOPROXY=file://"+c.proxy, "GONOPROXY=none", "GOSUMDB=off", "GIT_CONFIG_GLOBAL="+os.DevNull)
	source, err := os.ReadFile("version.go")
	if err != nil {
		t.Fatal(err)
	}
	c.write(filepath.Join(c.dir, "version", "version.go"), string(source))
	c.write(filepath.Join(c.dir, "go.mod"), "module "+module+"\ngo 1.26.0\n")
	c.write(filepath.Join(c.dir, "main.go"), fmt.Sprintf("package main\nimport %q\nfunc main() { println(version.String()) }\n", module+"/version"))
	c.run("git", "init")
	c.run("git", "add", ".")
	c.run("git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "-m", "Start")
	return c
}

func (c *clone) write(path, text string) {
	c.t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		c.t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		c.t.Fatal(err)
	}
}

func (c *clone) run(program string, args ...string) string {
	c.t.Helper()
	command := exec.CommandContext(c.t.Context(), program, args...)
	command.Dir = c.dir
	command.Env = c.env
	output, err := command.CombinedOutput()
	if err != nil {
		c.t.Fatalf("%s: %v\n%s", command, err, output)
	}
	return strings.TrimSpace(string(output))
}

// publish puts the commit into the proxy as a version.
func (c *clone) publish(version string) {
	dir := filepath.Join(c.proxy, module, "@v")
	c.write(filepath.Join(dir, "list"), version)
	c.write(filepath.Join(dir, version+".info"), fmt.Sprintf(`{"Version": %q}`, version))
	c.write(filepath.Join(dir, version+".mod"), c.run("git", "show", "HEAD:go.mod"))
	c.run("git", "archive", "--prefix", module+"@"+version+"/", "--output", filepath.Join(dir, version+".zip"), "HEAD")
}

// expect runs `go install`, and checks the end of what the installed program prints.
func (c *clone) expect(want string, installArgs ...string) {
	c.t.Helper()
	c.run("go", append([]string{"install"}, installArgs...)...)
	if got := c.run(filepath.Join(c.bin, "program")); !strings.HasSuffix(got, want) {
		c.t.Errorf("after go install %s, the version is %q; want %q", installArgs, got, want)
	}
}

func TestGoInstallInAClone(t *testing.T) {
	t.Parallel()
	c := newClone(t)
	named := " (commit " + c.run("git", "rev-parse", "--short=12", "HEAD") + ")"
	c.expect(named, ".")
	c.run("git", "tag", "v1.2.0")
	c.expect("v1.2.0"+named, ".")
	c.write(filepath.Join(c.dir, "edit"), "")
	c.expect("v1.2.0+dirty"+named, ".")
	c.expect("`go install -buildvcs=true` in a git clone", "-buildvcs=false", ".")
}

func TestGoInstallThroughAProxy(t *testing.T) {
	t.Parallel()
	c := newClone(t)
	hash := c.run("git", "rev-parse", "--short=12", "HEAD")
	for _, base := range []string{"v0.0.0-", "v1.2.1-0."} {
		pseudo := base + "20260102030405-" + hash
		c.publish(pseudo)
		c.expect(pseudo+" (commit "+hash+")", module+"@"+pseudo)
	}
	c.publish("v1.2.0")
	c.expect("v1.2.0", module+"@v1.2.0")
}
