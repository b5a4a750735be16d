package fault

import (
	"fmt"
	"runtime/debug"
)

// Recover is deferred to turn a panic into an Internal error in *err. A
// goroutine that works for one request uses it, so that a bug fails that request
// and does not end the process.
func Recover(err *error) {
	if p := recover(); p != nil {
		*err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
	}
}
