package erase

import (
	"context"
	"fmt"

	"github.com/recod/recod/engine/journal"
)

// eraseFromTopic keeps recod from reading the users' lines in the journal's topic, and reports what the topic still holds.
func (e *erasure) eraseFromTopic(ctx context.Context, users []user, hashes journal.Hashes) {
	remains, err := journal.EraseFromTopic(ctx, e.plan.Journal, e.plan.Params, idsByParam(users), hashes)
	if err != nil {
		e.failures = append(e.failures, err)
		return
	}
	e.TopicLines = remains.Lines
	topic := e.plan.Journal.Kafka.Topic
	if remains.Lines > 0 {
		e.notef("the topic %s still holds %s, which recod no longer reads but other programs can: %s", topic, lineCount(remains.Lines), fateOf(remains))
	}
	e.notef("lines that other nodes have not yet sent to the topic %s: recod will not read them, and the topic's retention removes them", topic)
}

func lineCount(lines int) string {
	if lines == 1 {
		return "1 line"
	}
	return fmt.Sprint(lines, " lines")
}

// fateOf says when Kafka will delete some lines.
func fateOf(remains journal.Remains) string {
	until := remains.Until.UTC().Format("2006-01-02 15:04 UTC")
	switch {
	case remains.Until.IsZero():
		return "the topic's settings promise no time of deletion"
	case remains.ByCompaction:
		return "compaction is due by about " + until
	}
	return "retention ends by about " + until
}
