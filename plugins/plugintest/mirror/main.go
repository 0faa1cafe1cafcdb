// Mirror is the plugin whose replies the ABI's test vectors give, in Go. docs/plugin-abi.md says what it does.
package main

import (
	"errors"
	"slices"

	"github.com/recod/recod/plugins/sdk/go/recod"
)

const description = `
inputs: {n: number, t: time, f: flag, s: text, l: list, v: vector, seen: {type: list, once: true}}
options: {weight: number, 标签: text, reverse: flag, fail_with: text}
outputs: {n: number, t: time, f: flag, s: text, l: list, v: vector, ids: text, request: vector}
`

func init() { recod.Register(description, run) }

func main() { recod.Serve() }

func run(b *recod.Batch) error {
	if weight := b.Number("weight"); weight != 0 {
		for i, score := range b.Scores() {
			b.Rescore()[i] = score * weight
		}
	}
	b.SetNumbers("n", b.Numbers("n"))
	b.SetTimes("t", b.Times("t"))
	b.SetFlags("f", b.Flags("f"))
	b.SetTexts("s", b.Texts("s"))
	b.SetLists("l", b.Lists("l"))
	b.SetVectors("v", b.Vectors("v"))
	ids := b.IDs()
	for i := range ids {
		ids[i] = b.Text("标签") + ids[i]
	}
	b.SetTexts("ids", ids)
	request := []float64{float64(b.Now().UnixMilli()), float64(b.Seed() >> 32), float64(uint32(b.Seed())), float64(len(b.Lists("seen")[0].IDs))}
	b.SetVectors("request", slices.Repeat([][]float64{request}, b.Len()))
	if b.Flag("reverse") {
		var rows []int
		for row := b.Len() - 1; row > 0; row-- {
			rows = append(rows, row)
		}
		b.Keep(rows)
	}
	if message := b.Text("fail_with"); message == "typo" {
		b.Number("wieght")
	} else if message != "" {
		return errors.New(message)
	}
	return nil
}
