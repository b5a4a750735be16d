package intake_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/kerflog/kerf/internal/intake"
	"github.com/kerflog/kerf/internal/stamp"
)

func linesWith(options intake.LineOptions) decodeFunc {
	return func(d *intake.Decoder, body []byte) error { return d.Lines(body, options) }
}

func bulk(d *intake.Decoder, body []byte) error {
	return d.Bulk(body, "", intake.LineOptions{}, func(intake.BulkAction, error) {})
}

const (
	first  = `{"Time":"2024-03-25 16:11:12","app":"web","level":"warn","msg":"é"}`
	second = `{"time":12.5,"service":{"name":"db"}}`
)

func TestLinesAsPeopleSaveThem(t *testing.T) {
	want := []string{
		"app=web service_name=web | 2024-03-25T16:11:12Z | " + first + " | detected_level=warn",
		"service_name=db | now | " + second + " | ",
	}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(first + "\r\n" + second + "\r\n")
	if err != nil {
		t.Fatal(err)
	}
	for _, body := range []string{
		first + "\n" + second, "\ufeff" + first + "\r\n\r\n  \r\n" + second + "\r\n\r\n", first + "\r" + second + "\r", utf16,
		"[" + first + "," + second + "]", "[\n  " + first + ",\n  " + second + "\n]\n",
	} {
		wantRows(t, linesWith(intake.LineOptions{}), body, want...)
	}
}

func TestPlainTextAmongJSON(t *testing.T) {
	wantRows(t, linesWith(intake.LineOptions{}), "[{oops}] up\n"+`{"ts":1711383072,"app":"a"}`+"\n\tat x\n",
		" | now | [{oops}] up | ",
		`app=a service_name=a | 2024-03-25T16:11:12Z | {"ts":1711383072,"app":"a"} | `,
		"app=a service_name=a | 2024-03-25T16:11:12Z | \tat x | ")
	wantRows(t, linesWith(intake.LineOptions{KeepBlank: true, Labels: pairs("app=x")}), "\n"+second,
		"app=x service_name=x | now |  | ", "app=x service_name=x | now | "+second+" | ")
}

var chosenFields = intake.LineOptions{Format: intake.Format{
	TimeFields: []string{"at.when"}, MessageFields: []string{"msg"}, StreamFields: []string{"k8s.pod", "job"},
}}

const chosenSample = `{"AT":{"when":1711383072},"Msg":"a\tb","k8s":{"pod":"p","node":"n"},"job":"j","tags":[1],"none":null,"level":"dbg"}`

func TestChosenFields(t *testing.T) {
	wantRows(t, linesWith(chosenFields), chosenSample+"\n"+`{"other":1}`+"\n"+`{"msg":"cut`,
		"job=j k8s_pod=p service_name=j | 2024-03-25T16:11:12Z | a\tb | detected_level=debug k8s_node=n level=dbg tags=[1]",
		` | now | {"other":1} | `, ` | now | {"msg":"cut | `)
	wantRefusal(t, linesWith(chosenFields), chosenSample+"\n"+`{"at.when":"noon"}`, 1, `line 2: field at.when: "noon" is not a timestamp`)
}

func TestDates(t *testing.T) {
	const line = `{"date":"03/04/2024","time":"10:11:12"}`
	wantFailure(t, linesWith(intake.LineOptions{}), first+"\n"+line, `nothing was stored: line 2: field date: "03/04/2024" is ambiguous`)
	dayFirst := intake.LineOptions{Format: intake.Format{Dates: stamp.Parser{Order: stamp.DayFirst}}}
	wantRows(t, linesWith(dayFirst), line, " | 2024-04-03T10:11:12Z | "+line+" | ")
}

const bulkSample = `{"create":{"_index":"logstash-2024.03.25"}}
{"@timestamp":"2024-03-25T16:11:12Z"}
{"delete":{"_id":"1"}}

{"update":{"_id":"1"}}
{"doc":{}}
{"index":{}}
{"service.name":"web"}
{"index":{}}
{}
`

func TestBulk(t *testing.T) {
	var items []string
	rows, _, err := decode(t, func(d *intake.Decoder, body []byte) error {
		items = nil
		return d.Bulk(body, "app-logs", intake.LineOptions{}, func(a intake.BulkAction, err error) { items = append(items, fmt.Sprint(a, " ", err == nil)) })
	}, bulkSample)
	want := []string{
		`index=logstash-2024.03.25 service_name=logstash | 2024-03-25T16:11:12Z | {"@timestamp":"2024-03-25T16:11:12Z"} | `,
		`index=app-logs service_name=web | now | {"service.name":"web"} | `,
		`index=app-logs service_name=app-logs | now | {} | `,
	}
	if err != nil || !slices.Equal(rows, want) || strings.Join(items, ",") != "create true,delete false,update false,index true,index true" {
		t.Errorf("got %q, %q, %v", rows, items, err)
	}
	wantFailure(t, bulk, `{"message":"no action"}`, `line 1: expected an action`)
	wantFailure(t, bulk, `{"index":{}}`+"\n", "has no document")
}

func FuzzLines(f *testing.F) {
	fuzz(f, linesWith(intake.LineOptions{}), first+"\r\n"+second, "[\n"+first+"]", "\xff\xfea\x00", `a=1 lvl="x"`)
}
func FuzzLinesWithChosenFields(f *testing.F) { fuzz(f, linesWith(chosenFields), chosenSample) }
func FuzzBulk(f *testing.F)                  { fuzz(f, bulk, bulkSample) }
