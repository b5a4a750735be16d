// Package cloud is a blob.Store in a bucket of S3, Google Cloud Storage or Azure.
//
// An upload grows in a local file, where realtime can read it, and goes to the
// bucket whole on Commit.
package cloud

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"time"

	gocloud "gocloud.dev/blob"
	_ "gocloud.dev/blob/azureblob" // azblob://
	_ "gocloud.dev/blob/s3blob"    // s3://
	"gocloud.dev/gcerrors"

	"github.com/kerflog/kerf/internal/blob"
	"github.com/kerflog/kerf/internal/fault"
)

const (
	// requestTimeout ends a request to a service that has stopped answering.
	// A transfer gets a further second for each MiB.
	requestTimeout = 30 * time.Second
	// idleConnections keeps those of a burst of range reads. The clients' default is 10 or fewer.
	idleConnections = 256
)

func withTimeout(ctx context.Context, bytes int64) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, requestTimeout+time.Duration(bytes>>20)*time.Second)
}

// A Store is a blob.Store.
type Store struct {
	bucket  *gocloud.Bucket
	name    string // for messages: no part of the URL that could be secret
	staging string
}

// Open opens the bucket at a URL such as s3://BUCKET/PREFIX?region=REGION, and
// checks that it can be listed. Uploads are staged in the given folder.
func Open(ctx context.Context, rawURL, staging string) (*Store, error) {
	u, err := url.Parse(rawURL)
	if err != nil || u.User != nil {
		return nil, errors.New("the store's URL is not valid: write s3://BUCKET/PREFIX?region=REGION, and put keys in the environment")
	}
	mux := gocloud.DefaultURLMux()
	if !mux.ValidBucketScheme(u.Scheme) {
		return nil, fmt.Errorf("this build has no store of the kind %s://, only %s (gs:// needs the build tag gcs)",
			u.Scheme, strings.Join(mux.BucketSchemes(), ", "))
	}
	mux.SetOptions(&gocloud.URLOpenerOptions{ConfigureHTTPTransport: func(_ string, t *http.Transport) {
		t.MaxIdleConns, t.MaxIdleConnsPerHost = idleConnections, idleConnections
	}})
	s := &Store{name: u.Scheme + "://" + u.Host + u.Path, staging: staging}
	if err := s.open(ctx, u); err != nil {
		return nil, fmt.Errorf("open the store %s: %s", s.name, withoutParameters(err))
	}
	return s, nil
}

func (s *Store) open(ctx context.Context, u *url.URL) (err error) {
	if err := os.MkdirAll(s.staging, 0o700); err != nil {
		return err
	}
	root := *u
	root.Path = ""
	// Stripes have checksums of their own. S3 has none for a range, which its client would log at each read.
	if query := u.Query(); u.Scheme == "s3" && !query.Has("response_checksum_validation") {
		query.Set("response_checksum_validation", "when_required")
		root.RawQuery = query.Encode()
	}
	// Some drivers keep this context to renew their credentials.
	if s.bucket, err = gocloud.DefaultURLMux().OpenBucketURL(context.WithoutCancel(ctx), &root); err != nil {
		return err
	}
	if prefix := strings.Trim(u.Path, "/"); prefix != "" {
		s.bucket = gocloud.PrefixedBucket(s.bucket, prefix+"/")
	}
	ctx, cancel := withTimeout(ctx, 0)
	defer cancel()
	if _, _, err := s.bucket.ListPage(ctx, gocloud.FirstPageToken, 1, nil); err != nil {
		return errors.Join(err, s.bucket.Close())
	}
	return nil
}

// withoutParameters returns a driver's error without the parameters of the URLs
// that it quotes, which may hold a signature.
func withoutParameters(err error) string {
	return regexp.MustCompile(`\?[^\s"]+`).ReplaceAllString(err.Error(), "?...")
}

// Close closes the bucket.
func (s *Store) Close() error { return s.bucket.Close() }

// failure names the action in an error. All may pass, a refusal of expired credentials too.
func (s *Store) failure(ctx context.Context, action string, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	return fault.Unavailable.Errorf("%s in %s: %s", action, s.name, withoutParameters(err))
}

// ReadAt implements blob.Store.
func (s *Store) ReadAt(ctx context.Context, key string, p []byte, off int64) error {
	n, err := s.ReadUpTo(ctx, key, p, off)
	if err == nil && n < len(p) {
		return blob.EndsBefore(key, off+int64(len(p)))
	}
	return err
}

// ReadUpTo is ReadAt in one request, but fills less of p where the object ends.
func (s *Store) ReadUpTo(ctx context.Context, key string, p []byte, off int64) (int, error) {
	if err := blob.CheckKey(key); err != nil {
		return 0, err
	}
	n, err := s.read(ctx, key, p, off)
	if gcerrors.Code(err) == gcerrors.NotFound {
		return 0, fault.NotFound.Errorf("object %s is missing from %s", key, s.name)
	}
	return n, s.failure(ctx, "read object "+key, err)
}

func (s *Store) read(ctx context.Context, key string, p []byte, off int64) (int, error) {
	ctx, cancel := withTimeout(ctx, int64(len(p)))
	defer cancel()
	r, err := s.bucket.NewRangeReader(ctx, key, off, int64(len(p)), nil)
	if gcerrors.Code(err) == gcerrors.Unknown {
		// Each service has its own error for a range that starts past the end.
		if object, err := s.bucket.Attributes(ctx, key); err == nil && off >= object.Size {
			return 0, nil
		}
	}
	if err != nil {
		return 0, err
	}
	defer r.Close()
	// The object's size decides, so that a cut connection cannot pass for its end.
	return io.ReadFull(r, p[:min(int64(len(p)), max(r.Size()-off, 0))])
}

// Delete implements blob.Store.
func (s *Store) Delete(ctx context.Context, key string) error {
	if err := blob.CheckKey(key); err != nil {
		return err
	}
	attempt, cancel := withTimeout(ctx, 0)
	defer cancel()
	if err := s.bucket.Delete(attempt, key); gcerrors.Code(err) != gcerrors.NotFound {
		return s.failure(ctx, "delete object "+key, err)
	}
	return nil
}

// List implements blob.Store.
func (s *Store) List(ctx context.Context) iter.Seq2[blob.Info, error] {
	return func(yield func(blob.Info, error) bool) {
		for objects := s.bucket.List(&gocloud.ListOptions{Delimiter: "/"}); ; {
			attempt, cancel := withTimeout(ctx, 0)
			o, err := objects.Next(attempt)
			cancel()
			if err != nil {
				if err != io.EOF { //nolint:errorlint // a wrapped EOF is a cut connection
					yield(blob.Info{}, s.failure(ctx, "list objects", err))
				}
				return
			}
			if blob.CheckKey(o.Key) == nil && !yield(blob.Info{Key: o.Key, Size: o.Size}, nil) {
				return
			}
		}
	}
}
