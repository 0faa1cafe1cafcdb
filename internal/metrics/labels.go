package metrics

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"
)

// Label is a name and a value that series can carry, such as scene and home.
type Label struct{ Name, Value string }

// labelUsers counts the calls of Keep that have not been released, by label.
type labelUsers struct {
	mu     sync.Mutex
	counts map[Label]int
}

// Keep marks labels as in use until release is called. When the last user of a label releases it, every series
// that carries it is deleted. So call Keep before asking for a series.
func (s *Set) Keep(labels ...Label) (release func()) {
	users := &s.labelUsers
	users.mu.Lock()
	defer users.mu.Unlock()
	for _, label := range labels {
		users.counts[label]++
	}
	return sync.OnceFunc(func() {
		users.mu.Lock()
		defer users.mu.Unlock()
		for _, label := range labels {
			users.counts[label]--
			if users.counts[label] == 0 {
				delete(users.counts, label)
				s.deleteSeries(label)
			}
		}
	})
}

func (s *Set) deleteSeries(label Label) {
	for _, c := range s.collectors() {
		if vector, ok := c.(interface{ DeletePartialMatch(prometheus.Labels) int }); ok {
			vector.DeletePartialMatch(prometheus.Labels{label.Name: label.Value})
		}
	}
}
