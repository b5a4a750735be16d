//go:build external

package agent

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/kerflog/kerf/internal/wire"
	"github.com/kerflog/kerf/test/harness"
)

// TestKubernetes applies the DaemonSet's manifest to a real API server, and runs
// the agent with that manifest's configuration and rights. The test plays the kubelet.
func TestKubernetes(t *testing.T) {
	dir, server := t.TempDir(), harness.Start(t)
	api := startAPIServer(t, dir)
	config := api.applyManifest()
	token := api.create("/api/v1/namespaces/kerf/serviceaccounts/kerf-agent/token", "{apiVersion: authentication.k8s.io/v1, kind: TokenRequest, spec: {}}").Status.Token
	config = strings.NewReplacer(
		"/var/log/pods", "DIR/pods",
		"- role: pod", fmt.Sprintf("- {role: pod, api_server: '%s', bearer_token: %s, tls_config: {ca_file: %s}}", api.url, token, api.caFile),
	).Replace(config)

	pod := func(name, node, metadata string) (logDir string) {
		created := api.create("/api/v1/namespaces/kerf/pods", fmt.Sprintf(
			"{apiVersion: v1, kind: Pod, metadata: {name: %s, %s}, spec: {nodeName: %s, containers: [{name: main, image: none}]}}", name, metadata, node))
		return filepath.Join(dir, "pods", "kerf_"+name+"_"+created.Metadata.UID, "main")
	}
	now := time.Now().UTC().Format(time.RFC3339Nano)
	web := pod("web-1", "here", "labels: {app: web}")
	appendTo(t, web+"/0.log", now+" stdout F listed\n")
	appendTo(t, pod("web-2", "elsewhere", "labels: {app: web}")+"/0.log", now+" stdout F another node\n")
	start(t, harness.Binary(t, "kerf-agent"), append(agentArgs(t, dir, server.URL, config), "--node", "here")...)
	await(t, server, `{service_name="web", namespace="kerf", pod="web-1", container="main", node="here", stream="stdout"}`, "listed")

	appendTo(t, pod("db", "here", "")+"/0.log", `{"log":"watched\n","stream":"stderr","time":"`+now+`"}`+"\n")
	await(t, server, `{service_name="main", pod="db", stream="stderr"}`, "watched")

	pod("etcd", "here", "annotations: {kubernetes.io/config.mirror: 0123abcd}")
	appendTo(t, filepath.Join(dir, "pods/kerf_etcd_0123abcd/main/0.log"), now+" stdout F static\n")
	await(t, server, `{pod="etcd"}`, "static")

	api.call(http.MethodDelete, "/api/v1/namespaces/kerf/pods/web-1?gracePeriodSeconds=0", "")
	appendTo(t, web+"/0.log", now+" stdout F last words\n")
	must(t, os.RemoveAll(filepath.Dir(web)))
	await(t, server, `{service_name="web"}`, "listed", "last words")
}

type apiServer struct {
	t           *testing.T
	url, caFile string
	client      *http.Client
}

// An object is the fields of an API object that the test reads.
type object struct {
	APIVersion string `yaml:"apiVersion"`
	Kind       string
	Metadata   struct{ Namespace, UID string }
	Status     struct{ Token string }
	Data       map[string]string
}

func freeAddr(t testing.TB) (addr, port string) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, l.Close())
	return l.Addr().String(), fmt.Sprint(l.Addr().(*net.TCPAddr).Port)
}

func startAPIServer(t *testing.T, dir string) *apiServer {
	etcd, _ := freeAddr(t)
	peer, _ := freeAddr(t)
	start(t, "etcd", "--data-dir", dir+"/etcd", "--unsafe-no-fsync", "--listen-peer-urls=http://"+peer,
		"--listen-client-urls=http://"+etcd, "--advertise-client-urls=http://"+etcd)

	key, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	token := rand.Text()
	appendTo(t, dir+"/key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})))
	appendTo(t, dir+"/tokens.csv", token+",admin,admin,system:masters\n")
	addr, port := freeAddr(t)
	start(t, "kube-apiserver", "--etcd-servers=http://"+etcd, "--cert-dir", dir, "--secure-port", port,
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
		"--service-cluster-ip-range=10.0.0.0/24", "--service-account-issuer=https://"+addr,
		"--service-account-key-file", dir+"/key.pem", "--service-account-signing-key-file", dir+"/key.pem",
		"--token-auth-file", dir+"/tokens.csv", "--authorization-mode=RBAC", "--disable-admission-plugins=ServiceAccount")

	api := &apiServer{t: t, url: "https://" + addr, caFile: dir + "/apiserver.crt"}
	harness.Await(t, "kube-apiserver", func() bool {
		roots := x509.NewCertPool()
		if ca, err := os.ReadFile(api.caFile); err != nil || !roots.AppendCertsFromPEM(ca) {
			return false
		}
		api.client = wire.Client(wire.ClientConfig{Token: token, TLS: &tls.Config{RootCAs: roots}})
		resp, err := api.client.Get(api.url + "/readyz")
		time.Sleep(200 * time.Millisecond) // a handshake each time is costly
		return err == nil && resp.Body.Close() == nil && resp.StatusCode == http.StatusOK
	})
	return api
}

// applyManifest creates every object of the manifest, and returns the agent's configuration.
func (a *apiServer) applyManifest() (config string) {
	manifest, err := os.ReadFile(filepath.Join(harness.Root(a.t), "deploy", "kerf-agent.yaml"))
	must(a.t, err)
	for document := range strings.SplitSeq(string(manifest), "\n---\n") {
		var o object
		must(a.t, yaml.Unmarshal([]byte(document), &o))
		path := "/apis/" + o.APIVersion
		if o.APIVersion == "v1" {
			path = "/api/v1"
		}
		if o.Metadata.Namespace != "" {
			path += "/namespaces/" + o.Metadata.Namespace
		}
		config += a.create(path+"/"+strings.ToLower(o.Kind)+"s", document+"\n").Data["agent.yaml"]
	}
	return config
}

func (a *apiServer) create(path, document string) (created object) {
	must(a.t, json.Unmarshal(a.call(http.MethodPost, path+"?fieldValidation=Strict", document), &created))
	return created
}

func (a *apiServer) call(method, path, document string) []byte {
	req, err := http.NewRequestWithContext(a.t.Context(), method, a.url+path, strings.NewReader(document))
	must(a.t, err)
	req.Header.Set("Content-Type", "application/yaml")
	resp, err := a.client.Do(req)
	must(a.t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if must(a.t, err); resp.StatusCode >= 300 {
		a.t.Fatalf("%s %s: %s", method, path, body)
	}
	return body
}
