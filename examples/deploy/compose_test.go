package deploy

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"
)

const composeSecrets = "POSTGRES_PASSWORD=a\nRECOD_TOKEN=b\nRECOD_ADMIN_TOKEN=c\nRECOD_METRICS_TOKEN=d\n"

// composeConfig returns the command that validates the Compose file in a folder and prints it. It needs no engine.
func composeConfig(t *testing.T, dir string) *exec.Cmd {
	need(t, "docker-compose")
	command := exec.CommandContext(t.Context(), "docker-compose", "--profile", "jobs", "config", "--format", "json")
	command.Dir = dir
	command.Env = []string{"HOME=" + dir} // The user's own tokens would override those in .env.
	return command
}

type service struct {
	Command     []string
	Environment map[string]string
	Volumes     []struct{ Type, Source, Target string }
	Ports       []struct {
		HostIP string `json:"host_ip"`
		Target json.Number
	}
}

func composeServices(t *testing.T) map[string]service {
	dir := copyWith(t, ".env", composeSecrets)
	var project struct{ Services map[string]service }
	must(t, json.Unmarshal(outputOf(t, composeConfig(t, dir)), &project))
	return project.Services
}

func (s service) container() container {
	c := container{args: s.Command, env: s.Environment, mounts: map[string]string{}}
	for _, volume := range s.Volumes {
		if volume.Type == "bind" {
			c.mounts[volume.Target] = volume.Source
		}
	}
	return c
}

func composeDeployment(t *testing.T) deployment {
	services := composeServices(t)
	return deployment{server: services["recod"].container(), build: services["build"].container()}
}

func TestComposePublishesOnlyTheListenersAndOnlyOnLoopback(t *testing.T) {
	var published []string
	services := composeServices(t)
	for name, s := range services {
		for _, port := range s.Ports {
			published = append(published, name+" "+port.HostIP+":"+port.Target.String())
		}
	}
	server := services["recod"].container()
	want := "recod 127.0.0.1" + server.flag("listen") + ", recod 127.0.0.1" + server.flag("admin")
	if got := strings.Join(published, ", "); got != want {
		t.Errorf("the published ports are %s; want %s", got, want)
	}
}

func TestComposeHasNoDefaultSecret(t *testing.T) {
	for line := range strings.Lines(composeSecrets) {
		name, _, _ := strings.Cut(line, "=")
		output, err := composeConfig(t, copyWith(t, ".env", strings.Replace(composeSecrets, line, "", 1))).CombinedOutput()
		if err == nil || !strings.Contains(string(output), name+" is missing a value: put it in .env") {
			t.Errorf("without %s: %v\n%s", name, err, output)
		}
	}
}
