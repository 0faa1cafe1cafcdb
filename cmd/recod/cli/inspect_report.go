package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/recod/recod/plugins/abi"
	"github.com/recod/recod/plugins/host"
	"github.com/recod/recod/value"
)

func (in *inspection) printDescription(file string, p *host.Plugin) {
	in.printf("%s is a %s plugin, for version %d of the ABI", file, p.KindName, abi.Version)
	if len(p.Digests) > 0 {
		in.printf("sha256 %s", p.Digests[0])
	}
	in.printf("")
	if p.About != "" {
		in.printf("%s\n", show(strings.Join(strings.Fields(p.About), " ")))
	}
	var rows [][]string
	for i, members := range [...][]abi.Member{p.Inputs, p.Options, p.Outputs} {
		for _, m := range members {
			role := [...]string{"input", "option", "output"}[i]
			typ := m.Type.String()
			ifAbsent := "required"
			if m.Once {
				typ += ", once"
			}
			if m.HasDefault || role == "output" {
				text, _ := json.Marshal(m.Default.Go(m.Type))
				ifAbsent = "default " + string(text)
			}
			rows = append(rows, []string{role, m.Name, typ, ifAbsent, show(m.Doc)})
		}
	}
	in.table("", rows)
	if p.PerItem {
		in.printf("per_item: it accepts the items in any order, and reorders them only by scoring them")
	}
	in.printf("")
}

// time calls the plugin with the same batch for up to a second, and prints what it returned and how long it took.
func (in *inspection) time(ctx context.Context, p *host.Plugin, call *abi.Call) error {
	const maxCalls, allowed = 10_000, 10 * time.Second
	guard := p.In("")
	var took []time.Duration
	for start := time.Now(); len(took) < maxCalls && time.Since(start) < time.Second; {
		call.Arena.Reset()
		before := time.Now()
		if err := guard.Call(ctx, host.Time{Allowed: allowed}, call); err != nil {
			return fmt.Errorf("call %d with the sample batch failed: %w", len(took)+1, err)
		}
		took = append(took, time.Since(before))
	}
	gave := []string{"kept " + humanize.Comma(int64(len(call.Reply.Rows)))}
	if !p.PerItem && !slices.IsSorted(call.Reply.Rows) {
		gave[0] += " in a new order"
	}
	if call.Reply.Scores != nil {
		gave = append(gave, "gave new scores")
	}
	for i, column := range call.Reply.Outputs {
		if column.Type != value.AnyType {
			gave = append(gave, "set item."+p.Outputs[i].Name)
		}
	}
	in.printf("of %s (%s) it %s", plural(in.items, "made-up item"), humanize.Bytes(uint64(call.Size())), strings.Join(gave, ", "))
	first := took[0]
	slices.Sort(took)
	in.printf("%s: median %s, p99 %s, the first %s", plural(len(took), "call"), brief(took[len(took)/2]), brief(took[len(took)*99/100]), brief(first))
	return nil
}
