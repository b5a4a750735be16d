// Package build says which Kerf this is.
package build

import "runtime/debug"

// Version is the release that all modules share. The Makefile reads it from here.
const Version = "0.1.0"

// Revision returns the commit that the binary was built from, or "unknown".
func Revision() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				return setting.Value[:min(12, len(setting.Value))]
			}
		}
	}
	return "unknown"
}
