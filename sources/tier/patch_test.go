package tier

import (
	"fmt"
	"strings"
	"sync"
	"testing"
)

const videoFields = `{title: text, adult: flag, tags: list, lang: {type: text, default: en}}`

func TestALoadLeavesTheFieldsThatItsFileLacks(t *testing.T) {
	tiers := []string{
		"embedded", "cloud", "warehouse", "{store: cloud, format: json}", "{store: warehouse, format: json}", "{store: warehouse, format: hash}",
	}
	rules := "sources:\n"
	for i, tier := range tiers {
		rules += fmt.Sprintf("  s%d: {type: record, key: \"k%[1]d_{params.id}\", fields: %s, tiers: [%s]}\n", i, videoFields, tier)
	}
	n := newSite(t, rules).node()
	for i := range tiers {
		source := fmt.Sprint("s", i)
		n.load(source, "key,title,adult,tags,lang\na,Old,true,x|y,fr\nb,Other,false,z,de\n")
		n.load(source, "key,title\na,New\nc,Fresh\n")
		n.expect(source+"/a", "title=New adult=true tags=[x y] lang=fr")
		n.expect(source+"/b", "title=Other adult=false tags=[z] lang=de")
		n.expect(source+"/c", "title=Fresh tags=[] lang=en")

		n.load(source, "key,tags,lang\na,,\n") // a blank cell clears its field
		n.expect(source+"/a", "title=New adult=true tags=[] lang=en")
	}
}

func TestALoadLeavesTheFieldsOfAnotherSourceOfTheSameKeys(t *testing.T) {
	n := newSite(t, `
sources:
  video: {type: record, key: "v_{params.id}", fields: {title: text, adult: flag}, tiers: [warehouse]}
  titles: {type: record, key: "v_{params.id}", fields: {title: text}, tiers: [warehouse]}`).node()
	n.load("video", "key,title,adult\na,Old,true\n")
	n.load("titles", "key,title\na,New\n")
	n.expect("video/a", "title=New adult=true")
}

func TestAPatchStartsFromALaterTierWhereTheFirstLacksTheKey(t *testing.T) {
	n := newSite(t, `
sources:
  both: {type: record, key: "v_{params.id}", fields: {title: text, adult: flag}, tiers: [cloud, {store: warehouse, format: hash}]}
  last: {type: record, key: "v_{params.id}", fields: {title: text, adult: flag}, tiers: [{store: warehouse, format: hash}]}`).node()
	n.load("last", "key,title,adult\na,Old,true\n")
	n.load("both", "key,title\na,New\n")
	n.expect("both/a", "title=New adult=true")
	n.expect("last/a", "title=New adult=true")
}

func TestAPatchBringsAnotherSourcesFieldsFromALaterTier(t *testing.T) {
	n := newSite(t, `
sources:
  titles: {type: record, key: "v_{params.id}", fields: {title: text}, tiers: [cloud, warehouse]}
  safety: {type: record, key: "v_{params.id}", fields: {adult: flag}, tiers: [cloud, warehouse]}
  last: {type: record, key: "v_{params.id}", fields: {adult: flag}, tiers: [warehouse]}`).node()
	n.load("last", "key,adult\na,true\n")
	n.load("titles", "key,title\na,New\n")
	n.expect("safety/a", "adult=true")
}

func TestWithdrawingLeavesAnotherSourcesFields(t *testing.T) {
	n := newSite(t, `
sources:
  video: {type: record, key: "v_{params.id}", fields: {title: text}, tiers: [warehouse]}
  stats: {type: record, key: "v_{params.id}", fields: {views: number}, tiers: [warehouse]}`).node()
	n.load("video", "key,title\nshared,Up\n")
	n.load("stats", "key,views\nshared,1\nown,2\nkept,3\n")
	must(t, n.writer("stats").DeleteOwnData(t.Context(), []string{"shared", "own", "never"}))
	for key, want := range map[string]string{
		"video/shared": "title=Up", "stats/shared": "", "stats/own": "absent", "stats/never": "absent", "stats/kept": "views=3",
	} {
		n.expect(key, want)
	}
}

func TestLoadsOfDifferentFieldsAtOnceLoseNone(t *testing.T) {
	fields := []string{"a", "b", "c", "d"}
	for _, tier := range []string{"embedded", "cloud", "warehouse", "{store: warehouse, format: hash}"} {
		t.Run(tier, func(t *testing.T) {
			s := newSite(t, `sources: {s: {type: record, key: "k_{params.id}", fields: {a: text, b: text, c: text, d: text}, tiers: [`+tier+`]}}`)
			const keys = 50
			var all sync.WaitGroup
			for _, field := range fields {
				file, n := "key,"+field+"\n", s.node()
				for key := range keys {
					file += fmt.Sprintf("%d,x\n", key)
				}
				all.Go(func() {
					if err := n.tryLoad("s", file); err != nil {
						t.Error(err)
					}
				})
			}
			all.Wait()
			n := s.node()
			for key := range keys {
				n.expect(fmt.Sprint("s/", key), "a=x b=x c=x d=x")
			}
		})
	}
}

func TestARequiredFieldCannotBeWrittenBlank(t *testing.T) {
	for _, tier := range []string{"embedded", "{store: warehouse, format: hash}"} {
		t.Run(tier, func(t *testing.T) {
			n := newSite(t, `sources: {s: {type: record, key: "k_{params.id}", fields: {title: text, adult: {type: flag, required: true}}, tiers: [`+tier+`]}}`).node()
			n.load("s", "key,title,adult\na,Old,false\n")
			for file, cause := range map[string]string{
				"key,title,adult\na,New,true\nb,B,\n": "file:3: adult: ",
				"key,title\na,New\nb,B\n":             `the rules require adult, but the key "k_b" has no value for it`,
			} {
				if err := n.tryLoad("s", file); err == nil || !strings.Contains(err.Error(), cause) {
					t.Errorf("%q gave %v, want %q", file, err, cause)
				}
				n.expect("s/a", "title=Old adult=false")
				n.expect("s/b", "absent")
			}
			n.load("s", "key,title\na,New\n")
			n.expect("s/a", "title=New adult=false")
		})
	}
}
