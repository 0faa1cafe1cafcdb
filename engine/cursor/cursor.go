// Package cursor forwards to the internal package of that name, until the limits drill writes its own cursor.
package cursor

import "github.com/recod/recod/engine/internal/cursor"

// Cursor is [cursor.Cursor].
type Cursor = cursor.Cursor
