package main

import (
	"fmt"
	"html"
	"math"
	"strings"
)

// The chart's layout, in pixels, and its axis, in powers of ten of milliseconds.
const (
	chartWidth, chartLeft, chartTop, chartRow = 860, 230, 56, 22
	lowestPower, highestPower                 = -1, 4
)

// Told apart with any common colour blindness.
var chartColours = []string{"#0072b2", "#d55e00", "#009e73", "#cc79a7"}

// chart draws each server's time for each query, on a logarithmic axis, as SVG.
func chart(w *Workload, results []*Result) []byte {
	x := func(millis float64) float64 {
		power := min(max(math.Log10(millis), lowestPower), highestPower)
		return chartLeft + (power-lowestPower)/(highestPower-lowestPower)*(chartWidth-chartLeft-40)
	}
	bottom := chartTop + chartRow*len(w.Queries)
	var svg strings.Builder
	add := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	dot := func(x float64, y, server int) {
		add(`<circle cx="%.1f" cy="%d" r="5" fill="%s"/>`, x, y, chartColours[server%len(chartColours)])
	}

	add(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="13">`, chartWidth, bottom+30)
	add(`<title>Time per query; further left is faster</title><rect width="100%%" height="100%%" fill="#fff"/>`)
	for power := lowestPower; power <= highestPower; power++ {
		millis := math.Pow10(power)
		add(`<path d="M%.1f %dV%d" stroke="#ccc"/><text x="%[1]f" y="%[4]d" text-anchor="middle">%g ms</text>`, x(millis), chartTop-12, bottom-8, bottom+12, millis)
	}
	for server, r := range results {
		dot(float64(chartLeft+150*server), 20, server)
		add(`<text x="%d" y="24">%s</text>`, chartLeft+150*server+10, html.EscapeString(r.Name))
	}
	for i, q := range w.Queries {
		y := chartTop + chartRow*i
		add(`<text x="%d" y="%d" text-anchor="end">%s</text><path d="M%d %dH%.1f" stroke="#eee"/>`, chartLeft-12, y+4, html.EscapeString(q.Name), chartLeft, y, x(math.Inf(1)))
		for server, r := range results {
			dot(x(r.Queries[i].Millis), y, server)
		}
	}
	add(`</svg>`)
	return []byte(svg.String())
}
