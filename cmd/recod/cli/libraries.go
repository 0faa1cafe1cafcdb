package cli

import (
	"github.com/redis/go-redis/v9/logging"
	"github.com/sirupsen/logrus"
)

// The stores' client libraries log every retry, to loggers of the whole process. recod reports the
// same failures itself, once.
func init() {
	logging.Disable()
	logrus.SetLevel(logrus.FatalLevel)
}
