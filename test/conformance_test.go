//go:build external

package test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/kerflog/kerf/test/harness"
)

func TestConformanceOfTheAPI(t *testing.T) {
	t.Parallel()
	conform(t, "api", harness.Start(t).URL)
}

func TestConformanceOfLogQL(t *testing.T) {
	t.Parallel()
	conform(t, "logql", harness.Start(t).URL)
}

// The same cases, answered from columns instead of the head.
func TestConformanceOfLogQLOnStripes(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	target, _ := url.Parse(s.URL)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ModifyResponse = func(pushed *http.Response) error {
		if !strings.HasSuffix(pushed.Request.URL.Path, "/push") {
			return nil
		}
		res, err := s.HTTP.Post(s.URL+"/flush", "", nil)
		if err != nil {
			return err
		}
		defer res.Body.Close()
		if res.StatusCode != http.StatusNoContent {
			return fmt.Errorf("flush: %s", res.Status)
		}
		return nil
	}
	front := httptest.NewServer(proxy)
	defer front.Close()
	conform(t, "logql", front.URL)
}

var allPassed = regexp.MustCompile(`(?m)^[1-9][0-9]* passed, 0 failed`)

func conform(t *testing.T, suite, url string) {
	t.Helper()
	out := harness.Output(t, harness.Command(t, "python3", harness.Shared(t, "conformance/"+suite+"/run.py"), "--url", url))
	if !allPassed.MatchString(out) {
		t.Fatal(out)
	}
	t.Log(allPassed.FindString(out))
}
