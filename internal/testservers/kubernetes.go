package testservers

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// APIServer is the API server of Kubernetes, with its etcd. It validates objects, but no kubelet runs them.
type APIServer struct {
	Group
	dir string
}

const kubernetesToken = "test-admin"

// Kubernetes starts an APIServer.
func Kubernetes(dir string) (*APIServer, error) {
	if err := installed("kubectl"); err != nil {
		return nil, err
	}
	s := &APIServer{dir: dir}
	port, etcdAddress := freePort(), FreeAddress()
	pem, tokens := filepath.Join(dir, "server.pem"), filepath.Join(dir, "tokens.csv")
	err := errors.Join(
		WriteCertificate(pem),
		os.WriteFile(tokens, []byte(kubernetesToken+",admin,admin,system:masters\n"), 0o600),
		os.WriteFile(filepath.Join(dir, "kubeconfig"), fmt.Appendf(nil, kubeconfig, loopback(port), pem, kubernetesToken), 0o600),
	)
	if err != nil {
		return nil, err
	}
	etcd, err := HTTP(filepath.Join(dir, "etcd"), etcdAddress, "/health", "etcd", "--listen-client-urls=http://"+etcdAddress,
		"--advertise-client-urls=http://"+etcdAddress, "--listen-peer-urls=http://"+FreeAddress())
	if err != nil {
		return nil, err
	}
	ready := func(ctx context.Context) error {
		if err := accepts(loopback(port))(ctx); err != nil {
			return err
		}
		return s.Kubectl(ctx, "get", "--raw=/readyz").Run()
	}
	api, err := start(filepath.Join(dir, "api"), loopback(port), ready, "kube-apiserver", "--etcd-servers=http://"+etcdAddress,
		"--bind-address=127.0.0.1", "--secure-port="+port, "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
		"--tls-cert-file="+pem, "--tls-private-key-file="+pem, "--token-auth-file="+tokens, "--authorization-mode=RBAC",
		"--service-account-key-file="+pem, "--service-account-signing-key-file="+pem, "--service-account-issuer=test",
		"--service-cluster-ip-range=10.0.0.0/24")
	if err != nil {
		etcd.Kill()
		return nil, err
	}
	s.Group = Group{api, etcd}
	return s, nil
}

// kubeconfig takes the server's address, its certificate and the token.
const kubeconfig = `
clusters: [{name: test, cluster: {server: "https://%s", certificate-authority: %q}}]
users: [{name: test, user: {token: %q}}]
contexts: [{name: test, context: {cluster: test, user: test, namespace: default}}]
current-context: test
`

// Kubectl returns a kubectl command for this server. It never reads the user's own kubeconfig.
func (s *APIServer) Kubectl(ctx context.Context, args ...string) *exec.Cmd {
	own := []string{"--kubeconfig=" + filepath.Join(s.dir, "kubeconfig"), "--cache-dir=" + filepath.Join(s.dir, "cache")}
	return exec.CommandContext(ctx, "kubectl", append(own, args...)...)
}
