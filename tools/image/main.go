// Command image packs a static recod binary into a container image, with no container engine and no base image.
// `make image` runs it. It is a module of its own, so that recod does not depend on its libraries.
package main

import (
	"flag"
	"fmt"
	"os"

	"github.com/distribution/reference"
)

// options are the flags of the command.
type options struct {
	binary, output  string
	name, arch      string
	version, commit string
}

func main() {
	var o options
	flag.StringVar(&o.binary, "binary", "", "the recod binary, built for Linux without cgo")
	flag.StringVar(&o.output, "output", "", "the archive to write")
	flag.StringVar(&o.name, "name", "", "the image's name and tag")
	flag.StringVar(&o.arch, "arch", "", "the binary's GOARCH")
	flag.StringVar(&o.version, "version", "", "recod's version, for a label")
	flag.StringVar(&o.commit, "commit", "", "recod's commit, for a label")
	flag.Parse()
	if err := run(o); err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

func run(o options) error {
	name, err := parseName(o.name)
	if err != nil {
		return err
	}
	binary, err := os.ReadFile(o.binary)
	if err != nil {
		return err
	}
	image, err := newImage(binary, o)
	if err != nil {
		return err
	}
	archive, err := archiveOf(image, name)
	if err != nil {
		return err
	}
	digest, err := image.Digest()
	if err != nil {
		return err
	}
	if err := os.WriteFile(o.output, archive, 0o644); err != nil {
		return err
	}
	fmt.Printf("%s has %s for linux/%s: %.1f MB, %s\n", o.output, o.name, o.arch, float64(len(archive))/1e6, digest)
	return nil
}

// parseName returns an image's name in the full form that container engines store.
func parseName(text string) (reference.NamedTagged, error) {
	name, err := reference.ParseDockerRef(text)
	if err != nil {
		return nil, fmt.Errorf("the name %q: %w", text, err)
	}
	tagged, ok := name.(reference.NamedTagged)
	if !ok {
		return nil, fmt.Errorf("the name %q has a digest, but needs a tag", text)
	}
	return tagged, nil
}
