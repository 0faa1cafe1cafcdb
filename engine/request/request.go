// Package request forwards to the internal package of that name, until the CLI's key finder uses package runner.
package request

import (
	"github.com/recod/recod/engine/internal/request"
)

// Input is [request.Input].
type Input = request.Input

// Request is [request.Request].
type Request = request.Request

// New is [request.New].
var New = request.New
