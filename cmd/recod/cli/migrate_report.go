package cli

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/recod/recod/sources/migration"
	"github.com/recod/recod/sources/store"
)

func (a *app) printMigration(store *store.Declaration, s migration.Status) {
	a.printf("%s, from %s to %s", store.Name, store.Parts[0].Name, store.Parts[1].Name)
	rows := [][]string{{"phase", s.Phase.String()}}
	if s.Step > 0 {
		rows = append(rows, []string{"changed", ago(s.Since)})
	}
	if s.Copy.Parts > 0 {
		rows = append(rows, []string{"copied", fmt.Sprintf("%d%%, to %s", 100*s.Copy.Parts/migration.Parts, s.Other)})
	}
	if !s.Verify.At.IsZero() {
		rows = append(rows, []string{"verified", "clean, " + ago(s.Verify.At)})
	}
	if s.Unmoved != nil {
		rows = append(rows, []string{"not moving", fmt.Sprintf("%s, whose tiers name %s", strings.Join(s.Unmoved, ", "), store.Parts[0].Name)})
	}
	rows = append(rows, []string{"nodes", fmt.Sprintf("%d of %d have acknowledged", len(s.Nodes)-len(s.Behind()), len(s.Nodes))})
	for _, n := range s.Nodes {
		phase := "has acknowledged no phase; see its log"
		if n.Step >= 0 {
			phase = "phase " + n.Phase.String()
		}
		rows = append(rows, []string{"", fmt.Sprintf("%s, pid %d: %s", show(n.Name), n.PID, phase)})
	}
	a.table("  ", append(rows, []string{"next", nextInMigration(store, s)}))
}

// nextInMigration tells the operator what to do next.
func nextInMigration(store *store.Declaration, s migration.Status) string {
	command := "recod migrate " + store.Name + " "
	verified := !s.Verify.At.IsZero()
	switch {
	case s.Phase == migration.NewOnly:
		return fmt.Sprintf("name %s in the tiers, in place of %s", s.Primary, store.Name)
	case s.Phase == migration.ReadNew && s.From == migration.NewOnly && verified:
		return command + "rollback, or advance"
	case s.Phase == migration.ReadNew && s.From == migration.NewOnly:
		return command + "advance; or copy and verify, to roll back further"
	case s.Phase != migration.ReadOld || verified:
		return command + "advance"
	case s.Copy.Parts < migration.Parts:
		return command + "copy"
	}
	return command + "verify"
}

// printTally prints what a copy or verify found. missing, unequal and extra describe each kind of difference, and
// unnamed advises on keys that are known only by their hash.
func (a *app) printTally(t migration.Tally, missing, unequal, extra, unnamed string) {
	if t.Keys+t.HashedOnly == 0 {
		return
	}
	a.printf("went through %s", plural(t.Keys, "key"))
	var rows [][]string
	add := func(count int, what string, examples ...string) {
		if count > len(examples) && examples != nil {
			examples = append(examples, "...")
		}
		if count > 0 {
			rows = append(rows, []string{humanize.Comma(int64(count)), what, strings.Join(examples, ", ")})
		}
	}
	add(t.Missing.Count, missing, t.Missing.Examples...)
	add(t.Unequal.Count, unequal, t.Unequal.Examples...)
	add(t.Extra.Count, fmt.Sprintf("only in %s, and not in the primary, %s: %s", t.Other, t.Primary, extra), t.Extra.Examples...)
	add(t.Evicted.Count, fmt.Sprintf("only in %s, since %s has evicted, expired or lost them", t.Other, t.Primary), t.Evicted.Examples...)
	add(t.Failed.Count, "failed", t.Failed.Examples...)
	add(t.Repaired, "cache entries brought up to date")
	add(t.HashedOnly, "in memcached under a hash, so they cannot be copied; "+unnamed)
	a.table("  ", rows)
}
