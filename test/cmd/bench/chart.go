package main

import (
	"fmt"
	"os"
	"strings"
)

// A bar is two ratios to the peer.
type bar struct {
	label      string
	ours, pods float64
}

func drawChart(bars []bar) error {
	if *chart == "" {
		return nil
	}
	const left, top, rowHeight, scale = 180, 56, 44, 150
	height := top + rowHeight*len(bars) + 20
	var svg strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	line(`<svg xmlns="http://www.w3.org/2000/svg" width="720" height="%d" font-family="sans-serif" font-size="13">`, height)
	line(`<rect width="720" height="%d" fill="#fff"/><text x="10" y="20" font-weight="bold">Builds finished for the same quota, as a ratio to the peer</text>`, height)
	line(`<text x="%d" y="42" fill="#1f6fb2">tekqueue</text><text x="%d" y="42" fill="#777">Kueue's pod integration</text>`, left, left+80)
	for i, b := range bars {
		y := top + i*rowHeight
		line(`<text x="%d" y="%d" text-anchor="end">%s</text>`, left-10, y+21, b.label)
		for j, ratio := range []float64{b.ours, b.pods} {
			line(`<rect x="%d" y="%d" width="%.0f" height="16" fill="%s"/><text x="%.0f" y="%d">%.2f</text>`,
				left, y+17*j, ratio*scale, []string{"#1f6fb2", "#bbb"}[j], left+ratio*scale+5, y+17*j+13, ratio)
		}
	}
	line(`<path d="M%d %dV%d" stroke="#000" stroke-dasharray="3"/><text x="%[1]d" y="%[4]d" text-anchor="middle">peer</text></svg>`, left+scale, top-4, height-22, height-8)
	return os.WriteFile(*chart, []byte(svg.String()), 0o644)
}
