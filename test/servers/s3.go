package servers

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"gocloud.dev/blob"
	_ "gocloud.dev/blob/s3blob" // s3://
)

// S3Env is the environment of the server and of its clients. It keeps the AWS
// SDK from the user's own settings, and from asking a metadata service for keys.
var S3Env = []string{
	"AWS_ACCESS_KEY_ID=kerf", "AWS_SECRET_ACCESS_KEY=kerf-test-secret", "AWS_SESSION_TOKEN=", "AWS_PROFILE=",
	"AWS_EC2_METADATA_DISABLED=true", "AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
}

// An S3Server is SeaweedFS behind its S3 gateway.
type S3Server struct{ *Process }

// S3 starts a server. It also puts S3Env in this process's environment for good,
// where the programs that tests start inherit it.
func S3(t testing.TB) S3Server {
	t.Helper()
	for _, setting := range S3Env {
		name, value, _ := strings.Cut(setting, "=")
		must(t, os.Setenv(name, value)) //nolint:usetesting // t.Setenv rules out parallel tests
	}
	s, weed := S3Server{newProcess(t)}, installed(t, "seaweedfs/bin/weed")
	args := []string{
		"server", "-dir=" + s.dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false",
		"-master.volumeSizeLimitMB=1024", "-volume.max=100", "-volume.preStopSeconds=0", "-volume.minFreeSpace=100MiB",
		"-s3", "-s3.port=" + s.port(), "-s3.port.iceberg=0", "-s3.port.grpc=" + freePort(),
	}
	for _, part := range []string{"master", "volume", "filer"} {
		args = append(args, "-"+part+".port="+freePort(), "-"+part+".port.grpc="+freePort())
	}
	s.command = func() *exec.Cmd { return s.program(weed, args...) }
	s.ready = s.write
	s.Restart(t)
	return s
}

func (s S3Server) url(prefix string) string {
	return fmt.Sprintf("s3://kerf%s?endpoint=http://%s&use_path_style=true&region=us-east-1&request_checksum_calculation=when_required", prefix, s.Addr)
}

// write stores an object, which on SeaweedFS also creates the bucket.
func (s S3Server) write() error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	bucket, err := blob.OpenBucket(ctx, s.url(""))
	if err != nil {
		return err
	}
	defer bucket.Close()
	return bucket.WriteAll(ctx, "ready", make([]byte, 4<<10), nil)
}

// NewBucket returns the URL of an empty store. It is a prefix, since each real bucket takes several volumes.
func (s S3Server) NewBucket(testing.TB) string { return s.url("/" + newName()) }
