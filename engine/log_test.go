package engine

import (
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/recod/recod/engine/internal/request"
)

func TestEachKindOfFailureIsLoggedOnceInAnInterval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		log := failureLog{logger: slog.New(slog.NewTextHandler(&out, nil))}
		for range 25 {
			for _, source := range []string{"hot", "history"} {
				log.warn("page degraded", slog.String("scene", "home"), "", request.Failure{Name: source})
			}
			time.Sleep(time.Second)
		}
		if text := out.String(); strings.Count(text, "name=hot") != 3 || strings.Count(text, "name=history") != 3 {
			t.Errorf("25 seconds of failures should log each source 3 times:\n%s", text)
		}
	})
}
