package testservers

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
)

// FreeAddress returns an unused loopback address for a server to listen on.
func FreeAddress() string { return loopback(freePort()) }

// HTTP runs a command, and returns once a GET of path at address answers with 200.
func HTTP(dir, address, path string, command ...string) (*Process, error) {
	return start(dir, address, func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+path, nil)
		if err != nil {
			return err
		}
		request.Close = true
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return errors.New(response.Status)
		}
		return nil
	}, command...)
}

// Alertmanager starts Debian's Prometheus Alertmanager, with no peers. config is the text of its configuration file.
func Alertmanager(dir, config string) (*Process, error) {
	address := FreeAddress()
	file := filepath.Join(dir, "alertmanager.yml")
	if err := errors.Join(os.MkdirAll(dir, 0o750), os.WriteFile(file, []byte(config), 0o600)); err != nil {
		return nil, err
	}
	return HTTP(dir, address, "/-/ready", "prometheus-alertmanager",
		"--config.file="+file, "--storage.path="+dir, "--web.listen-address="+address, "--cluster.listen-address=")
}

// Nginx starts nginx as a single process. site is text for the configuration's http block, and must listen at address.
func Nginx(dir, address, site string) (*Process, error) {
	file := filepath.Join(dir, "nginx.conf")
	text := "daemon off; master_process off; pid nginx.pid; events { worker_connections 4096; }\nhttp {\naccess_log off;\n"
	for _, kind := range []string{"client_body", "proxy", "fastcgi", "uwsgi", "scgi"} {
		text += kind + "_temp_path " + kind + ";\n"
	}
	if err := errors.Join(os.MkdirAll(dir, 0o750), os.WriteFile(file, []byte(text+site+"\n}\n"), 0o600)); err != nil {
		return nil, err
	}
	program := "nginx"
	if _, err := os.Stat("/usr/sbin/nginx"); err == nil { // Only root has /usr/sbin on its PATH.
		program = "/usr/sbin/nginx"
	}
	return start(dir, address, accepts(address), program, "-p", dir, "-c", file, "-e", "stderr")
}
