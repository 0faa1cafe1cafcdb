package drill

import (
	"context"
	"flag"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

var recod = flag.String("recod", "", "the absolute path of the binary to try; by default one is built")

func TestMain(m *testing.M) {
	flag.Parse()
	if *recod == "" {
		dir, err := os.MkdirTemp("", "recod-drill")
		if err != nil {
			log.Panic(err)
		}
		defer os.RemoveAll(dir)
		*recod = filepath.Join(dir, "recod")
		build := exec.CommandContext(context.Background(), "go", "build", "-o", *recod, "../../cmd/recod")
		build.Env = append(os.Environ(), "GOFLAGS=-buildvcs=false") // the tests' own may have -race, which no memory cap allows
		if output, err := build.CombinedOutput(); err != nil {
			log.Panicf("%v\n%s", err, output)
		}
	}
	m.Run()
}
