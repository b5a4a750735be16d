package stage_test

import "testing"

func TestPattern(t *testing.T) {
	check(t, []pipelineCase{
		{`| pattern "<who> cut <_> of <what>"`, "ida cut 3 of oak beams", "what=oak beams who=ida"},
		{`| pattern "<who> cut <n>"`, "ida rested", "who=ida rested"},
		{`| pattern "> <a> <b> end"`, ">  x end more", "a= b=x"},
		{`| pattern "<1> <<tag>>"`, "<1> <b>", "tag=b"},
		{`| pattern "at <a>"`, "not at x", ""},
		{`| pattern "<a>"`, "", ""},
	})
}

func TestRegexp(t *testing.T) {
	check(t, []pipelineCase{
		{"| regexp `(?P<n>\\d+)(?P<unit>mm)?(x)?`", "cut 12 then 14mm", "n=12 unit="},
		{"| regexp `(?<host>\\w+) (?P<2nd>.*)`", "a b\nc", "_2nd=b host_extracted=a"},
		{"| regexp `(?P<n>\\d)`", "none", ""},
	})
}
