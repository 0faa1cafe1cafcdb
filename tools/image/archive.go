package main

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"

	"github.com/distribution/reference"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// archiveOf returns an image as a tar archive in two formats at once, as `docker save` writes it. It is an OCI layout,
// for podman, skopeo and containerd. It also has Docker's manifest.json, for `docker load` and crane.
func archiveOf(image v1.Image, name reference.NamedTagged) ([]byte, error) {
	manifest, err := image.RawManifest()
	if err != nil {
		return nil, err
	}
	config, err := image.RawConfigFile()
	if err != nil {
		return nil, err
	}
	layer, err := onlyLayerOf(image)
	if err != nil {
		return nil, err
	}
	annotations := map[string]string{"io.containerd.image.name": name.String(), "org.opencontainers.image.ref.name": name.Tag()}
	index, err := mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Annotations: annotations}}).RawManifest()
	if err != nil {
		return nil, err
	}
	configBlob, layerBlob := blob(config), blob(layer)
	dockerManifest, err := json.Marshal(tarball.Manifest{
		{Config: configBlob.name, Layers: []string{layerBlob.name}, RepoTags: []string{reference.FamiliarString(name)}},
	})
	if err != nil {
		return nil, err
	}
	return tarOf([]entry{
		{name: "oci-layout", mode: 0o644, data: []byte(`{"imageLayoutVersion":"1.0.0"}`)},
		{name: "index.json", mode: 0o644, data: index},
		{name: "manifest.json", mode: 0o644, data: dockerManifest},
		{name: "blobs/", mode: 0o755},
		{name: "blobs/sha256/", mode: 0o755},
		blob(manifest),
		configBlob,
		layerBlob,
	})
}

// blob returns a file of an OCI layout, which is named by its digest.
func blob(data []byte) entry {
	return entry{name: fmt.Sprintf("blobs/sha256/%x", sha256.Sum256(data)), mode: 0o644, data: data}
}

// onlyLayerOf returns the compressed bytes of an image's one layer.
func onlyLayerOf(image v1.Image) ([]byte, error) {
	layers, err := image.Layers()
	if err != nil {
		return nil, err
	}
	compressed, err := layers[0].Compressed()
	if err != nil {
		return nil, err
	}
	defer compressed.Close()
	return io.ReadAll(compressed)
}
