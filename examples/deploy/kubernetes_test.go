package deploy

import (
	"encoding/base64"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/recod/recod/internal/testservers"
)

// manifests returns what `kubectl apply -k` would send.
func manifests(t *testing.T) string {
	need(t, "kubectl")
	dir := copyWith(t, "secrets.env", "DATABASE_URL=a\nRECOD_TOKEN=b\nRECOD_ADMIN_TOKEN=c\nRECOD_METRICS_TOKEN=d\n")
	return string(outputOf(t, exec.CommandContext(t.Context(), "kubectl", "kustomize", dir)))
}

func TestAnAPIServerAcceptsTheManifestsAsRestricted(t *testing.T) {
	t.Parallel()
	text := manifests(t)
	server := testservers.For(t, testservers.Kubernetes)
	outputOf(t, server.Kubectl(t.Context(), "create", "namespace", "site"))
	outputOf(t, server.Kubectl(t.Context(), "label", "namespace", "site", "pod-security.kubernetes.io/warn=restricted"))
	apply := func(text string) (string, error) {
		command := server.Kubectl(t.Context(), "apply", "-n", "site", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "-f", "-")
		command.Stdin = strings.NewReader(text)
		output, err := command.CombinedOutput()
		return string(output), err
	}
	// The mistakes show that the server does check. It learns of the namespace's label a moment late.
	for right, wrong := range map[string]string{"runAsNonRoot: true": "runAsNonRoot: false", "readinessProbe:": "readinesProbe:"} {
		testservers.Eventually(t, "the server refuses "+wrong, func() bool {
			output, err := apply(strings.ReplaceAll(text, right, wrong))
			field, _, _ := strings.Cut(wrong, ":")
			return err != nil && strings.Contains(output, field)
		})
	}
	if output, err := apply(text); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

// object has the fields that the tests read, from each kind of object.
type object struct {
	Kind     string
	Metadata struct{ Name string }
	Data     map[string]string
	Spec     struct {
		Template    pod
		JobTemplate struct{ Spec struct{ Template pod } } `yaml:"jobTemplate"`
	}
}

type pod struct {
	Spec struct {
		GraceSeconds int `yaml:"terminationGracePeriodSeconds"`
		Containers   []podContainer
		Volumes      []struct {
			Name      string
			ConfigMap reference `yaml:"configMap"`
		}
	}
}

type podContainer struct {
	Args []string
	Env  []struct {
		Name      string
		ValueFrom struct {
			Secret reference `yaml:"secretKeyRef"`
		} `yaml:"valueFrom"`
	}
	EnvFrom []map[string]reference `yaml:"envFrom"`
	Ports   []struct {
		Name   string
		Number int `yaml:"containerPort"`
	}
	Mounts []struct {
		Name string
		Path string `yaml:"mountPath"`
	} `yaml:"volumeMounts"`
	Startup   probe `yaml:"startupProbe"`
	Readiness probe `yaml:"readinessProbe"`
	Liveness  probe `yaml:"livenessProbe"`
}

type reference struct{ Name, Key string }

type probe struct {
	Get      struct{ Path, Port string } `yaml:"httpGet"`
	Period   int                         `yaml:"periodSeconds"`
	Failures int                         `yaml:"failureThreshold"`
}

// cluster is the pods of the manifests, and the data of each ConfigMap and Secret by its name.
type cluster struct {
	server, build pod
	data          map[string]map[string]string
}

func readCluster(t *testing.T) cluster {
	c := cluster{data: map[string]map[string]string{}}
	for document := range strings.SplitSeq(manifests(t), "\n---\n") {
		var o object
		must(t, yaml.Unmarshal([]byte(document), &o))
		switch o.Kind {
		case "StatefulSet":
			c.server = o.Spec.Template
		case "CronJob":
			c.build = o.Spec.JobTemplate.Spec.Template
		case "ConfigMap":
			c.data[o.Metadata.Name] = o.Data
		case "Secret":
			for key, encoded := range o.Data {
				value, err := base64.StdEncoding.DecodeString(encoded)
				must(t, err)
				o.Data[key] = string(value)
			}
			c.data[o.Metadata.Name] = o.Data
		}
	}
	return c
}

// container gives a pod's container its variables and its files, as the kubelet would.
func (c cluster) container(t *testing.T, p pod) container {
	spec := p.Spec.Containers[0]
	result := container{args: spec.Args, env: map[string]string{}, mounts: map[string]string{}}
	for _, source := range spec.EnvFrom {
		for _, from := range source {
			maps.Copy(result.env, c.data[from.Name])
		}
	}
	for _, variable := range spec.Env {
		if value, ok := c.data[variable.ValueFrom.Secret.Name][variable.ValueFrom.Secret.Key]; ok {
			result.env[variable.Name] = value
		}
	}
	folders := map[string]string{}
	for _, volume := range p.Spec.Volumes {
		if volume.ConfigMap.Name == "" {
			continue
		}
		folders[volume.Name] = t.TempDir()
		for name, text := range c.data[volume.ConfigMap.Name] {
			must(t, os.WriteFile(filepath.Join(folders[volume.Name], name), []byte(text), 0o600))
		}
	}
	for _, mount := range spec.Mounts {
		if folder, ok := folders[mount.Name]; ok {
			result.mounts[mount.Path] = folder
		}
	}
	return result
}

func kubernetesDeployment(t *testing.T) deployment {
	c := readCluster(t)
	spec := c.server.Spec.Containers[0]
	return deployment{
		server: c.container(t, c.server),
		build:  c.container(t, c.build),
		probes: []string{spec.Startup.Get.Path, spec.Readiness.Get.Path, spec.Liveness.Get.Path},
	}
}

func TestThePodAgreesWithItsArguments(t *testing.T) {
	c := readCluster(t)
	spec, server := c.server.Spec.Containers[0], c.container(t, c.server)
	addresses := map[string]string{}
	for _, port := range spec.Ports {
		addresses[port.Name] = fmt.Sprint(":", port.Number)
	}
	if addresses["http"] != server.flag("listen") {
		t.Errorf("the port http is %q, but recod listens on %q", addresses["http"], server.flag("listen"))
	}
	for _, p := range []probe{spec.Startup, spec.Readiness, spec.Liveness} {
		if addresses[p.Get.Port] != server.flag("admin") {
			t.Errorf("%s is probed at %q, but the admin listener is on %q", p.Get.Path, addresses[p.Get.Port], server.flag("admin"))
		}
	}

	drain, err := time.ParseDuration(server.flag("drain-delay"))
	must(t, err)
	if noticed := time.Duration(spec.Readiness.Period*(spec.Readiness.Failures+1)) * time.Second; drain < noticed {
		t.Errorf("the drain of %v can end before the probe has noticed it, in %v", drain, noticed)
	}
	const finishing = 20 * time.Second
	if grace := time.Duration(c.server.Spec.GraceSeconds) * time.Second; grace <= drain+finishing {
		t.Errorf("the grace period of %v is too short for a drain of %v", grace, drain)
	}
	if c.data["recod-rules"] == nil {
		t.Error("the name of the rules' ConfigMap follows its content, so an edit would replace the pods")
	}
}
