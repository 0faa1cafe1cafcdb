package alarm

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/recod/recod/engine/explain"
	"github.com/recod/recod/internal/metrics"
	"github.com/recod/recod/rules/plan"
)

// maxJournalDelay is how long lines may wait for the journal's topic. It allows for the restart of a broker.
const maxJournalDelay = 30 * time.Second

// troubles holds a sentence for each thing that one evaluation found wrong, by alarm.
type troubles map[id][]string

func (t troubles) add(k kind, subject, format string, args ...any) {
	t[id{k, subject}] = append(t[id{k, subject}], fmt.Sprintf(format, args...))
}

func (t troubles) summary(id id) string {
	const maxListed = 3
	all := slices.Sorted(slices.Values(t[id]))
	if len(all) > maxListed {
		all = append(all[:maxListed], fmt.Sprintf("and %d more", len(all)-maxListed))
	}
	return strings.Join(all, "; ")
}

// troublesIn returns what went wrong between two snapshots. A store has one alarm, however it fails.
func troublesIn(before, after metrics.Snapshot, rules explain.Rules, now time.Time) troubles {
	t := troubles{}
	limits := rules.Plan.Alarms
	for to, total := range after.StoreCalls {
		calls := total.Since(before.StoreCalls[to])
		mean := time.Duration(calls.Seconds / max(1, calls.Sent) * float64(time.Second))
		if calls.ErrorRate() > limits.StoreErrorRate {
			t.add(storeFailing, to.Store, "%.0f%% of the %ss at %s fail", 100*calls.ErrorRate(), to.Operation, to.Server)
		} else if to.Operation == "read" && mean > limits.StoreLatency {
			t.add(storeFailing, to.Store, "reads at %s take %v on average", to.Server, mean.Round(100*time.Microsecond))
		}
	}
	for to, total := range after.PluginCalls {
		if rate := total.Since(before.PluginCalls[to]).ErrorRate(); rate > limits.PluginErrorRate {
			t.add(pluginFailing, to.Plugin, "%.0f%% of its calls in %s fail", 100*rate, to.Scene)
		}
	}
	if lost := after.JournalLines["failure"] - before.JournalLines["failure"]; lost > 0 {
		t.add(journalFailing, "", "%.0f lines could not be written to the journal: the disk may be full, and the log has the cause", lost)
	}
	if lost := after.JournalLines["dropped"] - before.JournalLines["dropped"]; lost > 0 {
		t.add(journalFailing, "", "%.0f lines were dropped from the journal, because the disk is too slow", lost)
	}
	if after.JournalDelay > maxJournalDelay.Seconds() {
		t.add(journalFailing, "", "lines have not reached the journal's topic for %.0f s: they wait on disk, and the log has the cause", after.JournalDelay)
	}
	for name, in := range after.Inputs {
		t.checkInput(name, before.Inputs[name], in, limits)
	}
	for _, store := range after.ZooKeeperLost {
		t.add(zooKeeperLost, store, "ZooKeeper is unreachable or has invalid data, so %s uses its last known state", store)
	}
	for _, b := range rules.Plan.Blooms {
		if len(b.Sources) > 0 {
			t.checkFilter(b, after, cmp.Or(limits.BloomAge, b.MaxAge/5*4), now)
		}
	}
	if problems := rules.Problems(); len(problems) > 0 {
		first := problems[0].Message
		if problems[0].Path != "" {
			first = fmt.Sprintf("%s:%d: %s", problems[0].Path, problems[0].Line, first)
		}
		t.add(reloadFailed, "", "the reload failed, so the rules %s stay active: %s", rules.Plan.Digest, first)
	}
	return t
}

func (t troubles) checkInput(name string, before, after metrics.Input, limits plan.Alarms) {
	lag := time.Duration(after.LagSeconds * float64(time.Second))
	switch {
	case after.IsDown:
		t.add(inputLagging, name, "the queue cannot be read, and the log has the cause")
	case lag > limits.InputLag:
		t.add(inputLagging, name, "%.0f messages are waiting, some for %v", after.LagMessages, lag.Round(time.Second))
	}
	bad := after.SetAside - before.SetAside
	if rate := bad / max(1, bad+after.Stored-before.Stored); rate > limits.InputErrorRate {
		t.add(inputRefusing, name, "%.0f%% of the messages are bad: read their reasons in set-aside/%s in the data directory", 100*rate, name)
	}
}

func (t troubles) checkFilter(b *plan.Bloom, snapshot metrics.Snapshot, maxAge time.Duration, now time.Time) {
	built := snapshot.BloomBuilt[b.Name]
	usable := snapshot.BloomUsable[b.Name]
	switch age := now.Sub(time.Unix(int64(built), 0)); {
	case built > 0 && maxAge > 0 && age > maxAge:
		t.add(bloomAgeing, b.Name, "the Bloom filter is %v old: run recod bloom rebuild %s", age.Round(time.Second), b.Name)
	case usable < 1:
		t.add(bloomAgeing, b.Name, "only %.0f%% of the Bloom filter is usable: see recod bloom status", 100*usable)
	}
}
