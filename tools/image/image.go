package main

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// userID is the id of the image's user and of its group. It is the one that distroless images call nonroot.
const userID = 65532

// newImage returns an OCI image of one layer.
func newImage(binary []byte, o options) (v1.Image, error) {
	files, err := tarOf(filesystem(binary))
	if err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files)), nil }
	layer, err := tarball.LayerFromOpener(open,
		tarball.WithMediaType(types.OCILayer), tarball.WithCompressionLevel(6), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	base, err = mutate.ConfigFile(base, configuration(o))
	if err != nil {
		return nil, err
	}
	return mutate.Append(base, mutate.Addendum{Layer: layer, History: v1.History{Created: v1.Time{Time: epoch}, CreatedBy: "make image"}})
}

func configuration(o options) *v1.ConfigFile {
	return &v1.ConfigFile{
		OS:           "linux",
		Architecture: o.arch,
		Created:      v1.Time{Time: epoch},
		RootFS:       v1.RootFS{Type: "layers"},
		Config: v1.Config{
			// The user is a number, because Kubernetes cannot check runAsNonRoot for a name.
			User:       fmt.Sprintf("%d:%d", userID, userID),
			Env:        []string{"PATH=/usr/local/bin:/usr/bin:/bin"},
			Entrypoint: []string{"/usr/local/bin/recod"},
			// A published port cannot reach a container's loopback. The admin listener stays there, since it can erase data.
			Cmd:          []string{"serve", "--rules", "/etc/recod", "--listen", ":8080"},
			ExposedPorts: map[string]struct{}{"8080/tcp": {}},
			// The default of --data is relative, so every command finds the same data here.
			WorkingDir: "/var/lib/recod",
			Labels: map[string]string{
				"org.opencontainers.image.title":    "recod",
				"org.opencontainers.image.version":  o.version,
				"org.opencontainers.image.revision": o.commit,
			},
		},
	}
}

func filesystem(binary []byte) []entry {
	return []entry{
		{name: "etc/", mode: 0o755},
		{name: "etc/group", mode: 0o644, data: fmt.Appendf(nil, "root:x:0:\nrecod:x:%d:\n", userID)},
		{name: "etc/passwd", mode: 0o644, data: fmt.Appendf(nil, "root:x:0:0::/:\nrecod:x:%[1]d:%[1]d::/var/lib/recod:\n", userID)},
		{name: "etc/recod/", mode: 0o755},
		{name: "etc/ssl/", mode: 0o755},
		{name: "etc/ssl/certs/", mode: 0o755},
		{name: "etc/ssl/certs/ca-certificates.crt", mode: 0o644, data: rootCertificates()},
		{name: "tmp/", mode: 0o1777},
		{name: "usr/", mode: 0o755},
		{name: "usr/local/", mode: 0o755},
		{name: "usr/local/bin/", mode: 0o755},
		{name: "usr/local/bin/recod", mode: 0o755, data: binary},
		{name: "var/", mode: 0o755},
		{name: "var/lib/", mode: 0o755},
		{name: "var/lib/recod/", mode: 0o750, owner: userID},
	}
}

// rootCertificates returns Mozilla's root certificates as PEM. It leaves out those that Mozilla trusts only up to
// a date, because a PEM file cannot say so.
func rootCertificates() []byte {
	var text []byte
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return text
}
