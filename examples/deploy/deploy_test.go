// Package deploy checks the Compose file and the Kubernetes manifests with their own tools, and runs their commands
// with the real recod.
package deploy

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/recod/recod/internal/testservers"
	"github.com/recod/recod/plugins/plugintest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func need(t *testing.T, program string) {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		testservers.SkipMissing(t, program)
	}
}

// outputOf runs a command that must succeed with no warning.
func outputOf(t *testing.T, command *exec.Cmd) []byte {
	t.Helper()
	var stderr bytes.Buffer
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil || stderr.Len() > 0 {
		t.Fatalf("%s: %v\n%s", command, err, &stderr)
	}
	return output
}

// copyWith returns a copy of this folder, with a file of secrets such as a user writes.
func copyWith(t *testing.T, name, secrets string) string {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(".")))
	must(t, os.WriteFile(filepath.Join(dir, name), []byte(secrets), 0o600))
	return dir
}

// container is what a Compose service or a pod gives to recod.
type container struct {
	args []string
	env  map[string]string
	// mounts has the folder on this machine for each path in the container that is not empty.
	mounts map[string]string
}

// flag returns the value of a flag that is written as --name=value.
func (c container) flag(name string) string {
	for _, arg := range c.args {
		if value, ok := strings.CutPrefix(arg, "--"+name+"="); ok {
			return value
		}
	}
	return ""
}

// deployment is a server and its nightly build.
type deployment struct {
	server, build container
	// probes are the paths on the admin listener that are asked for with no token.
	probes []string
}

// stack is the servers that a deployment needs.
type stack struct {
	recod    string
	postgres *testservers.Postgres
	kafka    *testservers.Broker
}

// commandLine returns a command that runs a container's arguments with only the container's environment.
// It moves the container's paths and the addresses of PostgreSQL and Kafka to this machine.
func (s stack) commandLine(c container, database testservers.Database) []string {
	local := map[string]string{"DATABASE_URL": database.URL, "KAFKA_BROKERS": s.kafka.Address}
	line := []string{"env", "-i"}
	for name, value := range c.env {
		if address, ok := local[name]; ok {
			value = address
		}
		line = append(line, name+"="+value)
	}
	line = append(line, s.recod)
	for _, arg := range c.args {
		for inside, outside := range c.mounts {
			arg = strings.Replace(arg, "="+inside, "="+outside, 1)
		}
		line = append(line, arg)
	}
	return line
}

// run runs a container that must end well, in an empty folder, and returns what it printed.
func (s stack) run(t *testing.T, c container, database testservers.Database) string {
	t.Helper()
	line := s.commandLine(c, database)
	command := exec.CommandContext(t.Context(), line[0], line[1:]...)
	command.Dir = t.TempDir()
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("recod %s: %v\n%s", c.args, err, output)
	}
	return string(output)
}

func fetch(t *testing.T, url, token string) (status int, body string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), "GET", url, nil)
	must(t, err)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, string(text)
}

// The deployments share the topics, so they run in turn. Each has a database, users and items of its own.
func TestTheDeploymentsServeAndBuild(t *testing.T) {
	deployments := map[string]deployment{"compose": composeDeployment(t), "kubernetes": kubernetesDeployment(t)}
	s := stack{
		postgres: testservers.For(t, testservers.PostgreSQL),
		kafka:    testservers.For(t, testservers.Kafka),
		recod:    plugintest.Program(t, "cmd/recod"),
	}
	must(t, s.kafka.CreateTopic("watches", 1))
	for name, d := range deployments {
		t.Run(name, func(t *testing.T) { s.serveAndBuild(t, d, name) })
	}
}

func (s stack) serveAndBuild(t *testing.T, d deployment, prefix string) {
	database := s.postgres.NewDatabase(t)
	public, admin := testservers.FreeAddress(), testservers.FreeAddress()
	// The last of a repeated flag counts. The tests share the processors, which the node must not take for overload.
	line := slices.Concat(s.commandLine(d.server, database), []string{"--listen", public, "--admin", admin, "--max-wait", "0", "--drain-delay", "0"})
	node := testservers.For(t, func(dir string) (*testservers.Process, error) {
		return testservers.HTTP(dir, admin, "/readyz", line...)
	})
	defer func() {
		node.Stop() // A killed node would keep its partition from the next one.
		if t.Failed() {
			t.Log(node.Log())
		}
	}()

	for _, probe := range d.probes {
		if status, body := fetch(t, "http://"+admin+probe, ""); status != http.StatusOK {
			t.Errorf("the probe %s gets %d %s", probe, status, body)
		}
	}
	for _, url := range []string{admin + "/v1/sources/popular", public + "/v1/recommend/home"} {
		if status, _ := fetch(t, "http://"+url, ""); status != http.StatusUnauthorized {
			t.Errorf("with no token, %s gives %d", url, status)
		}
	}

	// Ann and Bob watch two videos, and Cho only the first.
	first, second := prefix+"-1", prefix+"-2"
	producer, err := kgo.NewClient(kgo.SeedBrokers(s.kafka.Address), kgo.DefaultProduceTopic("watches"))
	must(t, err)
	defer producer.Close()
	for _, watch := range [][2]string{{"ann", first}, {"bob", first}, {"ann", second}, {"bob", second}, {"cho", first}} {
		message := fmt.Sprintf(`{"uid": "%s-%s", "item": %q}`, prefix, watch[0], watch[1])
		must(t, producer.ProduceSync(t.Context(), kgo.StringRecord(message)).FirstErr())
	}
	awaitPage := func(source string) {
		testservers.Eventually(t, "Cho gets only the second video, from "+source, func() bool {
			_, page := fetch(t, "http://"+public+"/v1/recommend/home?uid="+prefix+"-cho", d.server.env["RECOD_TOKEN"])
			return strings.Contains(page, second) && !strings.Contains(page, first) && strings.Contains(page, source)
		})
	}
	awaitPage("trending")

	journal := d.build
	journal.args = []string{"journal", "--rules=" + d.build.flag("rules")}
	testservers.Eventually(t, "the journal has the last watch", func() bool {
		return regexp.MustCompile(`"event":"watch".*` + prefix + "-cho").MatchString(s.run(t, journal, database))
	})
	s.run(t, d.build, database)
	awaitPage("watched_next")
}
