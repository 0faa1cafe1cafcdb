package plugins

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/recod/recod/engine/catalog"
	"github.com/recod/recod/internal/metrics"
	"github.com/recod/recod/plugins/abi"
	"github.com/recod/recod/plugins/host"
	"github.com/recod/recod/plugins/plugintest"
	"github.com/recod/recod/plugins/scaffold"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/value"
)

func declarationOf(file string) string {
	if strings.HasSuffix(file, ".wasm") {
		return fmt.Sprintf("wasm: %q, instances: 1", file)
	}
	if strings.HasSuffix(file, ".py") {
		return fmt.Sprintf("python: %q", file)
	}
	return fmt.Sprintf("command: [%q]", file)
}

func newLease(t testing.TB) *host.Lease {
	lease := (&host.Pool{CacheDir: shared, Metrics: metrics.New(), Logger: slog.New(slog.DiscardHandler)}).Lease()
	t.Cleanup(func() { must(t, lease.Close()) })
	return lease
}

func parse(text string) *spec.Node {
	documents, _ := spec.Parse("test", []byte(text), &spec.Report{})
	return documents[0]
}

func start(t testing.TB, file string) *host.Plugin {
	p, err := newLease(t).Open(host.Declare("p", parse("{"+declarationOf(file)+"}"), catalog.New().Runtimes))
	must(t, err)
	return p
}

var plenty = host.Time{Allowed: time.Minute}

// rawExchange sends bytes as they are, and keeps those of the reply.
type rawExchange struct{ batch, reply []byte }

func (x *rawExchange) Size() int { return len(x.batch) }

func (x *rawExchange) Put(b []byte) { copy(b, x.batch) }

func (x *rawExchange) Read(b []byte) error {
	x.reply = bytes.Clone(b[:binary.LittleEndian.Uint32(b)])
	return nil
}

func mirror(t *testing.T, lang string) string {
	switch lang {
	case "go":
		return plugintest.WASM(t, "plugins/plugintest/mirror")
	case "process":
		return plugintest.Program(t, "plugins/plugintest/mirror")
	}
	return plugintest.Project(t, lang, "sdk/testdata/mirror."+map[string]string{"rust": "rs", "assemblyscript": "ts", "c": "c", "python": "py"}[lang])
}

func TestEverySDKKeepsToTheVectors(t *testing.T) {
	for _, lang := range scaffold.Languages() {
		t.Run(lang, func(t *testing.T) {
			p := start(t, mirror(t, lang))
			sample := func(items int, failWith string) (*abi.Call, error) {
				with := parse(fmt.Sprintf("{weight: 2, 标签: x, reverse: true, fail_with: %q}", failWith))
				call := host.Sample(p.Description, items, p.MatchOptions(with, with))
				return call, p.In("").Call(t.Context(), plenty, call)
			}
			// Batches that grow and shrink leave a guest's buffers moved, and full of what came before.
			for _, items := range []int{1, 3000, 20, 7000} {
				for _, v := range plugintest.Vectors(t, "..") {
					x := &rawExchange{batch: v.Batch}
					must(t, p.In("").Call(t.Context(), plenty, x))
					if !bytes.Equal(x.reply, v.Reply) {
						t.Fatalf("%s:\ngot  %x\nwant %x", v.Name, x.reply, v.Reply)
					}
				}
				call, err := sample(items, "")
				must(t, err)
				for i, input := range call.Values[:6] {
					last, echo := int32(items-1), call.Reply.Outputs[i]
					if got, want := fmt.Sprint(echo.At(last).Go(echo.Type)), fmt.Sprint(input.At(last).Go(input.Type)); got != want {
						t.Errorf("the last of %d values of %s came back as %s, want %s", items, input.Name, got, want)
					}
				}
			}
			if _, err := sample(1, "typo"); err == nil || !strings.Contains(err.Error(), "wieght") {
				t.Errorf("asking for an unknown name gave %v", err)
			}
		})
	}
}

func TestTheCollectorOfAGoGuestKeepsUp(t *testing.T) {
	s := newSite(t).open(puppet(t, "wasm"), asItsTold)
	for i := 0; i < 10 && !t.Failed(); i++ {
		s.expect("litter", "a b c")
	}
}

// A guest's memory is bounded, so one that leaked with each call would soon fail.
func TestNoSDKLeaks(t *testing.T) {
	for _, lang := range []string{"go", "rust", "assemblyscript", "c"} {
		t.Run(lang, func(t *testing.T) {
			p := start(t, mirror(t, lang))
			with := parse(`{weight: 2, 标签: x, reverse: true, fail_with: ""}`)
			call := host.Sample(p.Description, 10, p.MatchOptions(with, with))
			call.Values[3].Column = value.Heap.Repeat(value.TextType, value.Value{Text: strings.Repeat("x", 50_000)}, 10, call.Rows)
			for range 200 {
				call.Arena.Reset()
				must(t, p.In("").Call(t.Context(), plenty, call))
			}
		})
	}
}
