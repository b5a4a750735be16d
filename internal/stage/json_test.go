package stage_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/stage"
)

const jsonErr = "__error__=JSONParserErr"

func TestJSON(t *testing.T) {
	check(t, []pipelineCase{
		{"| json", `{"wood":"oak","cut":{"mm":2.50,"dry":true}}`, "cut_dry=true cut_mm=2.50 wood=oak"},
		{"| json", `{"n":null,"l":["]",{"x":"\""}],"e":"","z":0042}`, "e= z=0042"},
		{"| json", "\t{ \"a\" :\r\n-1e9 , } and more", "a=-1e9"},
		{"| json", `{"3d":1,"é-x":2," o ":{"4":3},"":{"in":4}," ":5}`, "_3d=1 __x=2 in=4 o_4=3"},
		{"| json", `{"w\u0031":"\ud83e\udeb5\n","half":"\udeb5","bad":"\x"}`, "bad= half= w1=🪵\n"},
		{"| json", `{"a":{"b":1},"a_b":2}`, "a_b=1"},
		{"| json", `{"host":"h","shift":"s","__error__":"e"}`, "__error___extracted=e host_extracted=h shift_extracted=s"},
		{"| json", `{"a":1,"b":nope,"c":2}`, jsonErr + " a=1"},
		{"| json", `{"a":{"b":1}`, jsonErr + " a_b=1"},
		{"| json", `{"a":[1,"x\`, jsonErr},
		{"| json", `{,}`, jsonErr},
		{"| json", `{"\q":1}`, jsonErr},
		{"| json", `[1]`, jsonErr},
		{"| json", ``, jsonErr},
	})
}

func TestJSONPaths(t *testing.T) {
	const doc = ` {"saw":{"teeth":[10, {"bent":true}],"a.b":"\u0041"},"n":null,"saw":{"late":1}}`
	check(t, []pipelineCase{
		{`| json t="saw.teeth", b="saw.teeth[1].bent"`, doc, `b=true t=[10, {"bent":true}]`},
		{"| json x=`saw[\"a.b\"]`, y=`[\"saw\"].late`", doc, "x=A y=1"},
		{`| json n, gone, past="saw.teeth[2]", through="n.x"`, doc, "gone= n= past= through="},
		{`| json a="[1]", b="[1]"`, `[5,6]`, "a=6 b=6"},
		{`| json host`, `{"host":1}`, "host_extracted=1"},
		{`| json host`, `{}`, ""},
		{`| json a, c`, `{"a":1,"b":"cut`, "a=1 c="},
		{`| json a, b`, `{"a":1,"b":"cut`, jsonErr + " a=1 b="},
		{`| json a`, `a=1`, jsonErr},
		{`| json a`, ``, ""},
	})
}

func TestUnpack(t *testing.T) {
	check(t, []pipelineCase{
		{"| unpack", `{"a.b":"1","n":2,"o":{"_entry":"no"},"_entry":"x\ty"}`, "a_b=1 -> x\ty"},
		{"| unpack", `{"a":"1"}`, ""},
		{"| unpack", `{"a":"1","_entry":"x","o":{`, jsonErr},
		{"| unpack", ``, ""},
	})
}

func TestJSONNestedVeryDeep(t *testing.T) {
	const depth = 100_000
	objects := strings.Repeat(`{"k":`, depth) + "1" + strings.Repeat("}", depth)
	arrays := `{"k":` + strings.Repeat("[", depth) + strings.Repeat("]", depth) + `,"after":1}`
	check(t, []pipelineCase{
		{"| json", objects, jsonErr},
		{"| json", arrays, "after=1"},
		{`| json v="k.k.nope"`, objects, "v="},
		{"| unpack", objects, ""},
		{`| line_format "{{fromJson __line__}}"`, objects, "-> <no value>"},
	})
}

func TestJSONNamesAreBounded(t *testing.T) {
	line := `{"` + strings.Repeat("k", 1<<19) + `":{` + strings.Repeat(`"a":1,`, 100_000) + "}}"
	if details := run(t, "| json", line).Get(labels.ErrorDetails); !strings.Contains(details, "16 MiB") {
		t.Errorf("details %q do not name the limit", details)
	}
}

func TestJSONWithVeryManyFields(t *testing.T) {
	const fields = 50_000
	line := []byte("{")
	for i := range fields {
		line = fmt.Appendf(line, `"f%d":%[1]d,"f%[1]d":"again",`, i)
	}
	r := run(t, "| json | drop f7 | label_format g=f8", string(line)+"}")
	got := labels.View(r.AppendGroup(nil, stage.Parsed)).Map()
	if len(got) != fields-1 || got["f49999"] != "49999" || got["g"] != "8" || r.Get("f9") != "9" || r.Get("f7") != "" {
		t.Errorf("%d labels; f49999=%q g=%q f9=%q f7=%q", len(got), got["f49999"], got["g"], r.Get("f9"), r.Get("f7"))
	}
}

func ExampleJSONScanner() {
	var s stage.JSONScanner
	for s.Reset(`{"cut":{"blade-mm":3,"tags":["a"]},"ok":true} tail`); s.Next(); {
		if s.IsScalar() {
			fmt.Println(s.Path(), s.Depth(), s.Name(), s.Value())
		}
	}
	fmt.Printf("%v %q\n", s.Err(), s.Rest())
	// Output:
	// [cut blade-mm] 1 cut_blade_mm 3
	// [ok] 0 ok true
	// <nil> " tail"
}

// FuzzJSONScanner holds the scanner equal to encoding/json on valid objects.
func FuzzJSONScanner(f *testing.F) {
	for _, seed := range []string{`{"a":{"b\n":[1,"]"],"c":"\u00e9 long enough\\"},"d":-1.5e3,"e":null,"f":false}`, `{"a":`, `{ }`} {
		f.Add(seed)
	}
	var s stage.JSONScanner
	f.Fuzz(func(t *testing.T, line string) {
		got := []any{}
		for s.Reset(line); s.Next(); {
			got = append(got, s.Key())
			if s.IsScalar() {
				got = append(got, s.Value())
			}
		}
		// encoding/json repairs surrogates and bytes that are not UTF-8.
		isObject := json.Valid([]byte(line)) && strings.HasPrefix(strings.TrimSpace(line), "{")
		if !isObject || !utf8.ValidString(line) || strings.Contains(strings.ToLower(line), `\ud`) || strings.Count(line, "{") > 999 {
			return
		}
		if want := members(t, []byte(line)); s.Err() != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %q, %v; want %q", got, s.Err(), want)
		}
	})
}

// members lists an object's keys and scalar values in document order.
func members(t *testing.T, object []byte) []any {
	t.Helper()
	list, d := []any{}, json.NewDecoder(bytes.NewReader(object))
	for _, err := d.Token(); d.More(); {
		var raw json.RawMessage
		key, keyErr := d.Token()
		if err != nil || keyErr != nil || d.Decode(&raw) != nil {
			t.Fatalf("encoding/json cannot read %q", object)
		}
		list = append(list, key)
		var text string
		switch {
		case raw[0] == '{':
			list = append(list, members(t, raw)...)
		case raw[0] == '[' || raw[0] == 'n':
		case json.Unmarshal(raw, &text) == nil:
			list = append(list, text)
		default:
			list = append(list, string(raw))
		}
	}
	return list
}
