package cli

import (
	_ "time/tzdata" // Rules can name a time zone, and a container has no zone files.

	"github.com/redis/go-redis/v9/logging"
	"github.com/sirupsen/logrus"
)

// The stores' client libraries log every retry, to loggers of the whole process. recod reports the
// same failures itself, once.
func init() {
	logging.Disable()
	logrus.SetLevel(logrus.FatalLevel)
}
