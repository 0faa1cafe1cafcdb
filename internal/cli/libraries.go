package cli

import (
	"github.com/redis/go-redis/v9/logging"
	"github.com/sirupsen/logrus"
)

// The stores' client libraries log every retry, to loggers of the whole process. recod reports the
// same failures itself, once. What is left is gohbase's last word before it ends the process.
func init() {
	logging.Disable()
	logrus.SetLevel(logrus.FatalLevel)
}
