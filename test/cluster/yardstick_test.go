//go:build cluster

package cluster

import (
	"crypto/rand"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	clusterv1 "github.com/kerflog/kerf/gen/kerf/cluster/v1"
	"github.com/kerflog/kerf/gen/kerf/cluster/v1/clusterv1connect"
	"github.com/kerflog/kerf/test/harness"
)

var yardstickLines = flag.Int("yardstick", 0, "run the yardstick with this many lines")

// The yardstick fails if its servers' answers differ. It gets a single process,
// the cluster, and two datacenters that take its pushes in turn.
func TestYardstick(t *testing.T) {
	if *yardstickLines == 0 {
		t.Skip("it takes minutes: pass -yardstick LINES")
	}
	c := startBackends(t).start(t)
	args := []string{
		"run", ".", "-runs=1", fmt.Sprint("-lines=", *yardstickLines),
		"kerf=" + harness.Binary(t, "kerf") + " serve --data-dir {dir} --listen 127.0.0.1:{port}",
	}
	for _, target := range [][2]string{{"cluster", c.front()}, {"datacenters", twoDatacenters(t)}} {
		args = append(args, fmt.Sprintf("%s=%s %s {dir} {port} %s", target[0], must(os.Executable())(t), forwardCommand, target[1]))
	}
	cmd := harness.Command(t, "go", args...)
	cmd.Dir, cmd.Env = harness.Shared(t, "yardstick"), append(cmd.Env, "GOWORK=off")
	t.Log(harness.Output(t, cmd))
}

// The yardstick wants to start its servers, so this test's binary stands in for those that already run.
const forwardCommand = "forward"

func forward(dir, port, target string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, "target"), []byte(target), 0o600); err != nil {
		return err
	}
	s := &http.Server{Addr: "127.0.0.1:" + port, Handler: proxy(func(*http.Request) string { return target }), ReadHeaderTimeout: time.Minute}
	return s.ListenAndServe()
}

func twoDatacenters(t *testing.T) string {
	secret := "--peer-secret=" + rand.Text()
	west := harness.Start(t, "--datacenter=west", "--peer-listen=127.0.0.1:0", secret)
	status := must(clusterv1connect.NewClusterServiceClient(west.HTTP, west.URL).Status(t.Context(), new(clusterv1.StatusRequest)))(t)
	east := harness.Start(t, "--datacenter=east", "--remote=west="+status.GetNodes()[0].GetAddress(), secret)
	var pushes atomic.Int64
	return serve(t, proxy(func(r *http.Request) string {
		if r.URL.Path == "/flush" {
			flush(&node{Server: west})
		}
		if isPush(r.URL.Path) && pushes.Add(1)%2 == 0 {
			return west.URL
		}
		return east.URL
	}))
}
