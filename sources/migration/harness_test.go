package migration_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/recod/recod/engine/catalog"
	"github.com/recod/recod/internal/testservers"
	"github.com/recod/recod/rules"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/internal/zookeeper"
	"github.com/recod/recod/sources/migration"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/sources/store/storetest"
)

func TestMain(m *testing.M) {
	// gohbase's clients of the test server cannot all be closed.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/tsuna/gohbase/region.(*client).receiveRPCs"),
		goleak.IgnoreAnyFunction("github.com/tsuna/gohbase/region.(*client).processRPCs"))
}

const siteRules = `
params: {uid: text}
stores:
  from: %s
  to: %s
  moving: {type: migration, old: from, new: to, zookeeper: %q, path: %q}
sources:
  history: {type: list, key: "his_{params.uid}", tiers: [moving]}
%s`

// site is the rules of one migration.
type site struct {
	t            *testing.T
	from, to     string
	node         zookeeper.Node
	otherSources string
	env          store.Environment
}

func memcached(all ...*testservers.Process) string {
	return fmt.Sprintf("{type: memcached, timeout: 1m, servers: %q}", strings.Join(testservers.Group(all).Addresses(), ","))
}

func redis(p *testservers.Process) string {
	return fmt.Sprintf("{type: redis, timeout: 1m, servers: %q}", p.Address)
}

func newSite(t *testing.T, zooKeeper, from, to string) *site {
	node := zookeeper.Node{Servers: []string{zooKeeper}, Path: "/recod/" + strings.ReplaceAll(t.Name(), "/", "-")}
	return &site{t: t, from: from, to: to, node: node, env: storetest.Environment(t)}
}

// usualSite moves from memcached to Redis.
func usualSite(t *testing.T, zooKeeper string) *site {
	return newSite(t, zooKeeper, memcached(testservers.For(t, testservers.Memcached)), redis(testservers.For(t, testservers.Redis)))
}

// via returns the site as a node sees it that reaches ZooKeeper at another address.
func (s site) via(zooKeeper string) *site {
	s.node.Servers = []string{zooKeeper}
	return &s
}

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) declared(name string) (*plan.Plan, *store.Declaration) {
	text := fmt.Appendf(nil, siteRules, s.from, s.to, s.node.Servers[0], s.node.Path, s.otherSources)
	p, _, err := rules.Load([]rules.File{{Path: "site.yaml", Data: text}}, catalog.New())
	s.must(err)
	for _, declared := range p.Stores {
		if declared.Name == name {
			return p, declared
		}
	}
	panic("no store " + name)
}

// open opens a store as a daemon does.
func (s *site) open(name string) store.Store {
	_, declared := s.declared(name)
	env := s.env
	env.Serving = true
	opened, err := declared.Config.Open(env)
	s.must(err)
	s.t.Cleanup(func() { s.must(opened.Close()) })
	return opened
}

func (s *site) operator() *migration.Operator {
	p, declared := s.declared("moving")
	o, err := migration.Operate(p, declared, s.env)
	s.must(err)
	s.t.Cleanup(func() { s.must(o.Close()) })
	o.Wait = time.Minute
	return o
}

var fullSpeed = migration.Pace{Rate: 1e6, Listing: func(int) {}, OnProgress: func(int) {}}

// do runs actions, such as "advance copy", and returns the first error.
func (s *site) do(actions string) (err error) {
	o, ctx := s.operator(), s.t.Context()
	for action := range strings.FieldsSeq(actions) {
		var tally migration.Tally
		switch action {
		case "force":
			o.Force = true
		case "advance":
			_, err = o.Advance(ctx)
		case "rollback":
			_, err = o.Rollback(ctx)
		case "copy", "prune":
			tally, err = o.Copy(ctx, fullSpeed, action == "prune", func(int) {})
		case "verify":
			tally, err = o.Verify(ctx, fullSpeed, false)
		}
		if err != nil {
			return fmt.Errorf("%s: %w (%+v)", action, err, tally)
		}
	}
	return nil
}

func (s *site) run(actions string) {
	s.t.Helper()
	s.must(s.do(actions))
}

func (s *site) refuses(actions, why string) {
	s.t.Helper()
	if err := s.do(actions); err == nil || !strings.Contains(err.Error(), why) {
		s.t.Errorf("%s gives %v, want an error with %q", actions, err, why)
	}
}

func (s *site) status() migration.Status {
	status, err := s.operator().Status(s.t.Context())
	s.must(err)
	return status
}

func (s *site) awaitNodes(n int) {
	o := s.operator()
	testservers.Eventually(s.t, fmt.Sprint(n, " nodes are registered"), func() bool {
		status, err := o.Status(s.t.Context())
		return err == nil && len(status.Nodes) == n && len(status.Behind()) == 0
	})
}

// fill writes n histories.
func fill(t *testing.T, to store.Store, n int) {
	var writes []store.Write
	for i := range n {
		writes = append(writes, storetest.Put(fmt.Sprint("his_", i), fmt.Sprint("of ", i)))
	}
	storetest.Write(t, to, writes...)
}

func expectFilled(t *testing.T, in store.Store, n int) {
	t.Helper()
	for i := 0; i < n && !t.Failed(); i++ {
		storetest.Expect(t, in, fmt.Sprint("his_", i), fmt.Sprint("of ", i))
	}
}

// withZooKeeper runs tests side by side, with a ZooKeeper that they share.
func withZooKeeper(t *testing.T, tests map[string]func(t *testing.T, zooKeeper string)) {
	t.Parallel()
	zooKeeper := testservers.For(t, testservers.ShortSessionZooKeeper)
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, zooKeeper.Address)
		})
	}
}
