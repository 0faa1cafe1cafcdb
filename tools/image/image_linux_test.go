package main

import (
	"bufio"
	"bytes"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// skip skips a test that this machine cannot run. In CI, it fails the test.
func skip(t *testing.T, why string) {
	t.Helper()
	if os.Getenv("RECOD_TEST_SERVERS") == "required" {
		t.Fatal(why)
	}
	t.Skip(why)
}

func outputOf(t *testing.T, command *exec.Cmd) string {
	t.Helper()
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, output)
	}
	return string(output)
}

func tool(t *testing.T, program string, args ...string) string {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		skip(t, program+" is not installed")
	}
	return outputOf(t, exec.CommandContext(t.Context(), program, args...))
}

// smallImage writes an image whose binary is a few bytes, and returns its path.
func smallImage(t *testing.T) string {
	dir := t.TempDir()
	o := options{binary: filepath.Join(dir, "recod"), output: filepath.Join(dir, "image.tar"), name: "recod:local", arch: "arm64"}
	must(t, os.WriteFile(o.binary, []byte("a program"), 0o600))
	must(t, run(o))
	return o.output
}

func TestTheSameBinaryGivesTheSameArchive(t *testing.T) {
	first := smallImage(t)
	tool(t, "cmp", first, smallImage(t))
	// Two runs within a second would agree even on the present time.
	for line := range strings.Lines(tool(t, "tar", "--utc", "-tvf", first)) {
		if !strings.Contains(line, " 1970-01-01 00:00 ") {
			t.Errorf("an entry has a time: %s", line)
		}
	}
}

func TestABadNameIsRefused(t *testing.T) {
	for _, name := range []string{"", "Recod:1", "recod:v1+dirty", "recod@sha256:" + strings.Repeat("0", 64)} {
		if err := run(options{name: name}); err == nil || !strings.Contains(err.Error(), fmt.Sprintf("the name %q", name)) {
			t.Errorf("%q gives %v", name, err)
		}
	}
}

func TestTheArchiveIsValidForCrane(t *testing.T) {
	image, err := tarball.ImageFromPath(smallImage(t), nil)
	must(t, err)
	must(t, validate.Image(image))
}

func TestSkopeoPushesTheArchiveInBothFormats(t *testing.T) {
	archive := smallImage(t)
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	for format, name := range map[string]string{"oci-archive": "local", "docker-archive": "recod:local"} {
		pushed := fmt.Sprintf("docker://%s/recod:%s", server.Listener.Addr(), format)
		tool(t, "skopeo", "copy", "--dest-tls-verify=false", format+":"+archive+":"+name, pushed)
		got := tool(t, "skopeo", "inspect", "--tls-verify=false", "--format", "{{.Os}}/{{.Architecture}} {{.Created.Unix}}", pushed)
		if strings.TrimSpace(got) != "linux/arm64 0" {
			t.Errorf("from the %s, the registry has %s", format, got)
		}
	}
}

// container is an image that umoci has unpacked, with the process that a container engine would start in it.
type container struct {
	t       *testing.T
	root    string
	Process struct {
		User      struct{ UID, GID uint32 }
		Args, Env []string
		Cwd       string
	}
}

func unpack(t *testing.T, archive string) *container {
	layout, bundle := t.TempDir(), filepath.Join(t.TempDir(), "bundle")
	tool(t, "tar", "-xf", archive, "-C", layout)
	tool(t, "umoci", "unpack", "--image", layout+":local", bundle)
	c := &container{t: t, root: filepath.Join(bundle, "rootfs")}
	config, err := os.ReadFile(filepath.Join(bundle, "config.json"))
	must(t, err)
	must(t, json.Unmarshal(config, c))
	return c
}

// command runs the image's entrypoint as the image's user, where only the image's files can be seen.
func (c *container) command(args ...string) *exec.Cmd {
	command := exec.CommandContext(c.t.Context(), c.Process.Args[0], args...)
	command.Dir = c.Process.Cwd
	command.Env = c.Process.Env
	command.SysProcAttr = &syscall.SysProcAttr{Chroot: c.root, Credential: &syscall.Credential{Uid: c.Process.User.UID, Gid: c.Process.User.GID}}
	return command
}

// fetch returns the status and the body of an answer.
func fetch(t *testing.T, url string) string {
	request, err := http.NewRequestWithContext(t.Context(), "GET", url, nil)
	must(t, err)
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(t, err)
	return fmt.Sprintf("%d %s", response.StatusCode, body)
}

// The filter keeps the items only if the time zone is known.
const rules = `
params: {uid: text}
sources:
  hot: {type: list, key: hot}
scenes:
  home:
    timeout: 1m
    recall: [hot]
    steps:
      - filter: date("2024-01-01 09:00", "2006-01-02 15:04", "Asia/Tokyo") == date("2024-01-01")
`

var serving = regexp.MustCompile(`msg=serving listen=(\S+) admin=(\S+)`)

func TestTheImageServesAPage(t *testing.T) {
	if os.Geteuid() != 0 {
		skip(t, "only root can enter a chroot as another user")
	}
	archive := filepath.Join(t.TempDir(), "image.tar")
	// Without -trimpath, the build shares its compiled packages with recod's other tests.
	tool(t, "make", "-C", "../..", "image", "IMAGE_FILE="+archive, "TRIMPATH=", "VERSION=v1.2.0", "COMMIT=0123456789abcdef")
	c := unpack(t, archive)
	if c.Process.User.UID == 0 || c.Process.User.GID == 0 {
		t.Errorf("the image runs as %+v", c.Process.User)
	}
	if got := outputOf(t, c.command("--version")); got != "recod version v1.2.0 (commit 0123456789ab)\n" {
		t.Errorf("--version prints %q", got)
	}
	roots, err := os.ReadFile(filepath.Join(c.root, "etc/ssl/certs/ca-certificates.crt"))
	must(t, err)
	if !x509.NewCertPool().AppendCertsFromPEM(roots) || bytes.Count(roots, []byte("BEGIN CERTIFICATE")) < 50 {
		t.Error("the image lacks root certificates")
	}
	tmp, err := os.Stat(filepath.Join(c.root, "tmp"))
	must(t, err)
	if want := os.ModeDir | os.ModeSticky | 0o777; tmp.Mode() != want {
		t.Errorf("/tmp has the mode %v, want %v", tmp.Mode(), want)
	}

	must(t, os.WriteFile(filepath.Join(c.root, "etc/recod/site.yaml"), []byte(rules), 0o644))
	load := c.command("load", "hot", "-", "--rules", "/etc/recod")
	load.Stdin = strings.NewReader("item\nv1\n")
	outputOf(t, load)

	defaults := c.Process.Args[1:]
	if !slices.Contains(defaults, ":8080") || slices.Contains(defaults, "--admin") {
		t.Errorf("the default command %q must open the public port, and leave the admin listener on loopback", defaults)
	}
	// A chroot shares the machine's network, so the listeners move to free ports on loopback.
	daemon := c.command(slices.Concat(defaults, []string{"--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0"})...)
	stderr, err := daemon.StderrPipe()
	must(t, err)
	must(t, daemon.Start())
	var printed string
	for lines := bufio.NewScanner(stderr); !serving.MatchString(printed) && lines.Scan(); {
		printed += lines.Text() + "\n"
	}
	addresses := serving.FindStringSubmatch(printed)
	if addresses == nil {
		t.Fatalf("the daemon ended with %v:\n%s", daemon.Wait(), printed)
	}
	if page := fetch(t, "http://"+addresses[1]+"/v1/recommend/home"); !strings.Contains(page, `{"id":"v1"`) {
		t.Errorf("the page is %s", page)
	}
	must(t, daemon.Process.Signal(os.Interrupt))
	must(t, daemon.Wait())
}
