package spelling

import "testing"

func TestNearest(t *testing.T) {
	candidates := []string{"json", "logfmt", "count", "count_over_time", "toDate"}
	for word, want := range map[string]string{
		"jsno": "json", "JSON": "json", "logftm": "logfmt", "count_overtime": "count_over_time",
		"cont": "count", "todate": "toDate", "xml": "", "": "",
	} {
		if got, ok := Nearest(word, candidates); got != want || ok != (want != "") {
			t.Errorf("Nearest(%q) = %q, %v; want %q", word, got, ok, want)
		}
	}
}
