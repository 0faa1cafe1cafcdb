package plan

import "time"

// Monitor is a request that a daemon makes of itself, with what the page must be like.
type Monitor struct {
	Name       string
	Scene      *Scene
	Params     map[string]any
	Every      time.Duration
	MaxLatency time.Duration // 0 for any
	MinItems   int
	MayDegrade []string
}

// Alarms say when a daemon raises an alarm, and whom it tells.
type Alarms struct {
	Webhooks []string
	Labels   map[string]string

	Every, FireAfter, ResolveAfter  time.Duration
	StoreLatency                    time.Duration
	StoreErrorRate, PluginErrorRate float64
	BloomAge                        time.Duration // 0 for a part of each filter's MaxAge
}
