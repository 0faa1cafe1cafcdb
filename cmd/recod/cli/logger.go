package cli

import (
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync"
)

// commandLogger returns the logger of a short-lived command. Its lines have no time, and spell out each cause only once.
func commandLogger(to io.Writer) *slog.Logger {
	var said causes
	return slog.New(slog.NewTextHandler(to, &slog.HandlerOptions{
		ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
			switch attr.Key {
			case slog.TimeKey:
				return slog.Attr{}
			case "error", "cause":
				return slog.String(attr.Key, said.shorten(attr.Value.String()))
			}
			return attr
		},
	}))
}

// causes remembers the errors that have been logged. A store's error comes again from each filter, index and page that needs the store.
type causes struct {
	mu    sync.Mutex
	texts []string
}

// shorten returns an error's text, with a reference in place of an earlier error that it repeats.
func (c *causes) shorten(text string) string {
	const reference, shortest, mostKept = "as above", 60, 100
	if len(text) < shortest {
		return text
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, earlier := range c.texts {
		if context, repeats := strings.CutSuffix(text, earlier); repeats {
			return context + reference
		}
	}
	wasSaid := slices.ContainsFunc(c.texts, func(earlier string) bool { return strings.HasSuffix(earlier, text) })
	if len(c.texts) < mostKept {
		c.texts = append(c.texts, text)
	}
	if wasSaid {
		return reference
	}
	return text
}
