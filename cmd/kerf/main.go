// Kerf is the server and the command line of the Kerf log platform.
package main

import "github.com/kerflog/kerf/cmd/internal/cli"

func main() { cli.Main() }
