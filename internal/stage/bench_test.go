package stage_test

import (
	"testing"

	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/stage"
)

const (
	jsonLine = `{"time":"2021-03-04T05:06:07.500Z","level":"info","msg":"board \"7\" cut","saw":{"id":"s-14","rpm":3450,"blade-mm":2.4},` +
		`"order":"0b1f6c1e-5b7a-4a52-9d0e-3f4f4b7a9c11","took":"12.5ms","size":"1.5MB","tags":["oak","dry"],"peer":"10.1.2.3"}`
	logfmtLine = `time=2021-03-04T05:06:07.500Z level=info msg="board \"7\" cut" saw.id=s-14 saw.rpm=3450 ` +
		`order=0b1f6c1e-5b7a-4a52-9d0e-3f4f4b7a9c11 took=12.5ms size=1.5MB peer=10.1.2.3`
)

var hotPipelines = []struct {
	name, pipeline, line string
	all, allocates       bool
}{
	{name: "json", pipeline: `| json`, line: jsonLine, all: true},
	{name: "json-pruned", pipeline: `| json | saw_rpm > 100 and took > 1ms and size > 1kB`, line: jsonLine},
	{name: "json-paths", pipeline: `| json level, id="saw.id"`, line: jsonLine, all: true},
	{name: "logfmt", pipeline: `| logfmt | drop time | keep level, msg`, line: logfmtLine, all: true},
	{name: "logfmt-pruned", pipeline: `| logfmt | level=~"info|warn" | peer=ip("10.0.0.0/8")`, line: logfmtLine},
	{name: "pattern", pipeline: `|> "<_> level=<_>" | pattern "<_> level=<level> <_>took=<took> <_>"`, line: logfmtLine, all: true},
	{name: "plain-template", pipeline: `| logfmt | label_format l=level | line_format "{{.l}}: {{.msg}}"`, line: logfmtLine},
	{name: "template", pipeline: `| logfmt | line_format "{{.level | upper}}: {{.msg}}"`, line: logfmtLine, allocates: true},
	{name: "regexp", pipeline: "| regexp `took=(?P<took>\\S+)`", line: logfmtLine, all: true, allocates: true},
}

// oneRow returns a function that passes the line through the pipeline and encodes its labels.
func oneRow(t testing.TB, pipeline, line string, all bool) func() {
	t.Helper()
	stages := compile(t, pipeline, stage.Needs{All: all})
	var r stage.Row
	var encoded []byte
	return func() {
		if r.Reset(testStream, entry.Entry{Line: line, Metadata: testMetadata}); !stage.ApplyAll(stages, &r) {
			t.Fatal("the row was dropped")
		}
		if all {
			encoded = r.AppendLabels(encoded[:0])
		}
	}
}

func TestWarmStagesDoNotAllocate(t *testing.T) {
	for _, p := range hotPipelines {
		if n := testing.AllocsPerRun(20, oneRow(t, p.pipeline, p.line, p.all)); n > 0 && !p.allocates {
			t.Errorf("%s allocates %v times a row", p.name, n)
		}
	}
}

func BenchmarkPipeline(b *testing.B) {
	for _, p := range hotPipelines {
		b.Run(p.name, func(b *testing.B) {
			row := oneRow(b, p.pipeline, p.line, p.all)
			b.SetBytes(int64(len(p.line)))
			b.ReportAllocs()
			for b.Loop() {
				row()
			}
		})
	}
}
