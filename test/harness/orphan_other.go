//go:build !linux

package harness

import "os/exec"

// DieWithParent does nothing: only Linux offers it.
func DieWithParent(*exec.Cmd) {}
