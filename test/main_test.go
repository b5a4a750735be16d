package test

import (
	"testing"

	"github.com/kerflog/kerf/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
