package harness

import (
	"os/exec"
	"syscall"
)

// DieWithParent has cmd killed when this process ends, so that a panic or a timeout leaves no server behind.
func DieWithParent(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
