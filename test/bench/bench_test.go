package main

import (
	"io/fs"
	"reflect"
	"strings"
	"testing"
)

func TestBuiltInWorkloadsGenerateBySeed(t *testing.T) {
	files, _ := fs.ReadDir(builtIn, "workloads")
	for _, file := range files {
		w, err := readWorkload(strings.TrimSuffix(file.Name(), ".json"), "")
		if err != nil {
			t.Fatal(err)
		}
		var sets [3]*Dataset
		for i, seed := range []uint64{1, 1, 2} {
			if sets[i], err = generate(w, 5000, seed); err != nil {
				t.Fatal(err)
			}
		}
		if sets[0].End.Equal(sets[1].End) && !reflect.DeepEqual(sets[0], sets[1]) || reflect.DeepEqual(sets[0].Requests, sets[2].Requests) {
			t.Errorf("%s: the seed alone must decide the data", file.Name())
		}
		for _, q := range w.Queries {
			if placeholder.MatchString(q.LogQL) && fillNeedles(q.LogQL, sets[0], 0) == fillNeedles(q.LogQL, sets[0], 1) {
				t.Errorf("%s: %q looks for the same needle twice", file.Name(), q.Name)
			}
		}
	}
}

func TestAMistakeInAWorkloadIsNamed(t *testing.T) {
	w := &Workload{Hours: 1, Apps: []App{{Pods: 1, Templates: []Template{{Line: "${typo}"}}}}}
	if _, err := generate(w, 1, 1); err == nil || !strings.Contains(err.Error(), `"typo"`) {
		t.Errorf("got %v", err)
	}
}

func TestReportFailsOnADifferenceOrAnError(t *testing.T) {
	w := &Workload{Queries: []Query{{Name: "count"}}}
	for want, second := range map[string]QueryResult{
		"(3.00x)":        {Millis: 6, Digests: []float64{10, 20}},
		"ANSWERS DIFFER": {Millis: 6, Digests: []float64{10, 21}},
		"FAILED on b":    {Err: "500"},
	} {
		var out strings.Builder
		agreed := report(&out, w, &Dataset{}, []*Result{
			{Name: "a", Queries: []QueryResult{{Millis: 2, Digests: []float64{10, 20}}}},
			{Name: "b", Queries: []QueryResult{second}},
		})
		if agreed != (want == "(3.00x)") || !strings.Contains(out.String(), want) {
			t.Errorf("want %s; agreed is %t after\n%s", want, agreed, &out)
		}
	}
}
