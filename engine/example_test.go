package engine_test

import (
	"context"
	"fmt"
	"log"

	"github.com/recod/recod/engine"
)

// testdata/picks.yaml merges the caller's own candidates with the editors' picks:
//
//	params: {ids: list, seen: list}
//	scenes:
//	  home:
//	    timeout: 10s
//	    recall:
//	      - {from: params.ids, weight: 2}
//	      - {from: '["casablanca", "up"]', name: editors}
//	    never: [params.seen]
func Example() {
	e, err := engine.Open(engine.Options{Rules: []string{"testdata/picks.yaml"}})
	if err != nil {
		log.Fatal(err)
	}
	defer e.Close()

	page, err := e.Recommend(context.Background(), engine.Request{
		Scene:  "home",
		Params: map[string]any{"ids": []string{"alien", "heat", "up"}, "seen": "heat"},
	})
	if err != nil {
		log.Print(err)
		return
	}
	for _, item := range page.Items {
		fmt.Printf("%s %.4f from %s\n", item.ID, item.Score, item.Source)
	}
	// Output:
	// up 0.0479 from ids
	// alien 0.0328 from ids
	// casablanca 0.0164 from editors
}
