package alarm

import (
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/recod/recod/rules/plan"
)

// kind is a kind of alarm: its name, and the name of the label that holds its subject. Users route alerts by both.
type kind struct{ name, label string }

var (
	monitorFailing = kind{"RecodMonitorFailing", "monitor"}
	storeFailing   = kind{"RecodStoreFailing", "store"}
	reloadFailed   = kind{"RecodReloadFailed", ""}
	pluginFailing  = kind{"RecodPluginFailing", "plugin"}
	bloomAgeing    = kind{"RecodBloomAgeing", "bloom"}
	journalFailing = kind{"RecodJournalFailing", ""}
	inputLagging   = kind{"RecodInputLagging", "input"}
	inputRefusing  = kind{"RecodInputRefusing", "input"}
	zooKeeperLost  = kind{"RecodZooKeeperLost", "store"}
)

// id identifies an alarm by its kind and its subject, such as the name of a store.
type id struct {
	kind
	subject string
}

// alarm is trouble that has been seen, whether or not it has fired.
type alarm struct {
	id
	summary             string
	troubledFor         time.Duration // the total time for which the trouble has been seen
	lastSeen            time.Time
	firedAt, resolvedAt time.Time // zero until the alarm fires or resolves
}

// board holds the alarms. Trouble that comes and goes adds up, and is forgotten only after a long quiet,
// so an alarm does not flap.
type board struct {
	alarms map[id]*alarm
	gauge  *prometheus.GaugeVec
	logger *slog.Logger
}

func newBoard(firing *prometheus.GaugeVec, logger *slog.Logger) *board {
	return &board{alarms: map[id]*alarm{}, gauge: firing, logger: logger}
}

// update records the troubles found in the span of time up to now, and returns the alarms that fire or resolve.
func (b *board) update(rules plan.Alarms, found troubles, now time.Time, span time.Duration) (changed []alarm) {
	for id := range found {
		if b.alarms[id] == nil {
			b.alarms[id] = &alarm{id: id}
		}
		a := b.alarms[id]
		a.summary = found.summary(id)
		a.lastSeen = now
		a.troubledFor += span
		if a.firedAt.IsZero() && a.troubledFor >= rules.FireAfter {
			a.firedAt = now
			b.gauge.WithLabelValues(a.name, a.subject).Set(1)
			b.logger.Error("alarm firing", append(a.attributes(), "summary", a.summary)...)
			changed = append(changed, *a)
		}
	}
	for id, a := range b.alarms {
		if _, lasts := found[id]; lasts || now.Sub(a.lastSeen) < rules.ResolveAfter {
			continue
		}
		delete(b.alarms, id)
		if !a.firedAt.IsZero() {
			a.resolvedAt = now
			b.gauge.DeleteLabelValues(a.name, a.subject)
			b.logger.Info("alarm resolved", append(a.attributes(), "after", now.Sub(a.firedAt).Round(time.Second))...)
			changed = append(changed, *a)
		}
	}
	return changed
}

func (b *board) firing() (all []alarm) {
	for _, a := range b.alarms {
		if !a.firedAt.IsZero() {
			all = append(all, *a)
		}
	}
	return all
}

// attributes returns the key-value pairs that name the alarm in the log.
func (id id) attributes() []any {
	if id.label == "" {
		return []any{"alarm", id.name}
	}
	return []any{"alarm", id.name, id.label, id.subject}
}
