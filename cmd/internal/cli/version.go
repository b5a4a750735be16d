package cli

import (
	"fmt"
	"runtime"

	"github.com/kerflog/kerf/internal/build"
)

type versionCmd struct{}

func (versionCmd) Run(console *Console) error {
	_, err := fmt.Fprintf(console.Out, "kerf %s (%s, %s, %s/%s)\n", build.Version, build.Revision(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return err
}
