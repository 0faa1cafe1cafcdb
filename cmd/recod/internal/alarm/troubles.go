package alarm

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/recod/recod/engine/explain"
	"github.com/recod/recod/rules/plan"
)

// troubles has what is wrong at one look.
type troubles map[id][]string

func (t troubles) add(k kind, subject, format string, args ...any) {
	t[id{k, subject}] = append(t[id{k, subject}], fmt.Sprintf(format, args...))
}

func (t troubles) summary(id id) string {
	const most = 3
	all := slices.Sorted(slices.Values(t[id]))
	if len(all) > most {
		all = append(all[:most], fmt.Sprintf("and %d more", len(all)-most))
	}
	return strings.Join(all, "; ")
}

// troublesIn goes by the readings of one span of time. A store has one alarm, however it fails.
func troublesIn(r readings, rules explain.Rules, now time.Time) troubles {
	t := troubles{}
	limits := rules.Plan.Alarms
	for l, c := range r.servers {
		mean := time.Duration(c.seconds / max(1, c.made) * float64(time.Second))
		if c.errorRate() > limits.StoreErrorRate {
			t.add(storeFailing, l.owner, "%.0f%% of the %ss at %s fail", 100*c.errorRate(), l.operation, l.place)
		} else if l.operation == "read" && mean > limits.StoreLatency {
			t.add(storeFailing, l.owner, "reads at %s take %v on average", l.place, mean.Round(100*time.Microsecond))
		}
	}
	for l, c := range r.plugins {
		if c.errorRate() > limits.PluginErrorRate {
			t.add(pluginFailing, l.owner, "%.0f%% of its calls in %s fail", 100*c.errorRate(), l.place)
		}
	}
	for store, connected := range r.connected {
		if connected == 0 {
			t.add(zooKeeperLost, store, "ZooKeeper does not answer, or holds what cannot be followed, so %s goes by what it last knew", store)
		}
	}
	for _, b := range rules.Plan.Blooms {
		if len(b.Sources) > 0 {
			t.checkFilter(b, r, cmp.Or(limits.BloomAge, b.MaxAge/5*4), now)
		}
	}
	if problems := rules.Problems(); len(problems) > 0 {
		first := problems[0].Message
		if problems[0].Path != "" {
			first = fmt.Sprintf("%s:%d: %s", problems[0].Path, problems[0].Line, first)
		}
		t.add(reloadFailed, "", "the rules %s stay in force, since the files were refused: %s", rules.Plan.Digest, first)
	}
	return t
}

func (t troubles) checkFilter(b *plan.Bloom, r readings, old time.Duration, now time.Time) {
	switch age := now.Sub(time.Unix(int64(r.built[b.Name]), 0)); {
	case r.built[b.Name] > 0 && old > 0 && age > old:
		t.add(bloomAgeing, b.Name, "it is %v old: run recod bloom rebuild %s", age.Round(time.Second), b.Name)
	case r.usable[b.Name] < 1:
		t.add(bloomAgeing, b.Name, "%.0f%% of it can be used: see recod bloom status", 100*r.usable[b.Name])
	}
}
