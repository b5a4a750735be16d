package promtail

import (
	"strings"
	"testing"
)

const sample = "\ufeffserver:\r\n  grpc_listen_port: 0\r\n" + `
clients:
  - {url: http://kerf:3100/loki/api/v1/push, batchwait: 2s, bearer_token: t}
scrape_configs:
  - &first
    job_name: a
    decompression: {enabled: true, format: gz}
    pipeline_stages:
      - docker:
      - drop: {source: level, value: debug, drop_counter_reason: noise}
  - <<: *first
    job_name: b
`

func TestParse(t *testing.T) {
	file, err := Parse([]byte(sample))
	if err != nil {
		t.Fatal(err)
	}
	stages := file.Jobs[1].Stages
	if file.Client.BearerToken != "t" || file.Client.BatchWait.Seconds() != 2 || stages[0].Docker == nil || stages[1].Drop.Source[0] != "level" {
		t.Errorf("got %+v", file)
	}
	for _, name := range []string{"line 2: server.grpc_listen_port", "decompression.enabled", "drop.drop_counter_reason"} {
		if !strings.Contains(strings.Join(file.Notes, "\n"), name) {
			t.Errorf("%s is not in the notes %q", name, file.Notes)
		}
	}
}

func TestEveryUnsupportedSettingIsNamed(t *testing.T) {
	_, err := Parse([]byte(`limits_config: {readline_rate: 1}
scrape_configs:
  - syslog: {}
    decompression: {format: bz2}
    pipeline_stages:
      - match: {stages: [metrics: {}]}
      - json: {xpressions: {}}
`))
	const want = `these settings are not supported:
  line 1: limits_config
  line 3: scrape_configs[].syslog
  line 4: scrape_configs[].decompression.format
  line 6: scrape_configs[].pipeline_stages[].match.stages[].metrics
  line 7: scrape_configs[].pipeline_stages[].json.xpressions (did you mean expressions?)`
	if err == nil || err.Error() != want {
		t.Errorf("got %v", err)
	}
	if _, err := Parse([]byte("clients: [url: a, url: b]")); err == nil {
		t.Error("a second client was ignored")
	}
}

func TestExpand(t *testing.T) {
	t.Setenv("SET", "yes")
	if got := string(expand([]byte(`${SET} ${KERF_UNSET:-no} ${KERF_UNSET}$1 ${1} \\w`))); got != `yes no $1 ${1} \w` {
		t.Errorf("got %s", got)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(sample))
	f.Add([]byte("scrape_configs: &a [pipeline_stages: &b [match: {stages: *b}]]"))
	f.Fuzz(func(t *testing.T, text []byte) {
		if file, err := Parse(text); (file == nil) == (err == nil) {
			t.Errorf("got %v and %v", file, err)
		}
	})
}
