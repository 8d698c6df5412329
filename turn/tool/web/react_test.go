package web

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// streamedPage is the output of React 19's renderToPipeableStream, less the definitions of its functions.
const streamedPage = `<main><h1>Docs</h1><!--$?--><template id="B:0"></template><p>Loading</p><!--/$-->` +
	`<table><tbody><tr><th>Key</th></tr><!--$?--><template id="B:1"></template><tr><td>Loading</td></tr><!--/$--></tbody></table>` +
	`<p>End</p><p hidden="">Hidden</p></main>` +
	`<div hidden id="S:0"><template id="P:2"></template><template id="P:3"></template><!--$?--><template id="B:4"></template><p>Loading</p><!--/$--></div>` +
	`<div hidden id="S:2"><p>First</p></div><script>$RS("S:2","P:2")</script>` +
	`<div hidden id="S:3"><p>Second</p></div><script>$RS("S:3","P:3")</script><script>$RB=[];$RC("B:0","S:0")</script>` +
	`<div hidden id="S:4"><p>Inner</p></div><script>$RC("B:4","S:4")</script>` +
	`<table hidden><tbody id="S:1"><tr><td>backoff_ms</td></tr></tbody></table><script>$RC("B:1","S:1")</script>`

func TestStreamedContentTakesItsPlace(t *testing.T) {
	const pending = `<!--$?--><template id="B:0"></template><p>Loading<!--$-->…<!--/$--></p><!--$!--><p>…</p><!--/$--><!--/$--><p>End</p>`
	const segment = `<div hidden id="S:7"><p>Ready</p></div>`
	for name, c := range map[string][2]string{
		"nested, and in a table": {streamedPage, "# Docs\n\nFirst\n\nSecond\n\nInner\n\n| Key |\n|---|\n| backoff_ms |\n\nEnd"},
		"with style sheets":      {"<body>" + pending + segment + `<script>$RR("B:0","S:7",[["a.css","x"]])</script>`, "Ready\n\nEnd"},
		"without inline scripts": {"<body>" + pending + segment + `<template data-rci data-bid="B:0" data-sid="S:7"></template>`, "Ready\n\nEnd"},
		"never sent":             {"<body>" + pending + `<script>$RC("B:0","S:7")</script>`, "Loading…\n\n…\n\nEnd"},
		"inside itself":          {`a<div hidden id="S:0">b<template id="P:0"></template></div><script>$RS("S:0","P:0")</script>`, "a"},
	} {
		assert.Equal(t, c[1], toMarkdown(t.Context(), c[0], nil), name)
	}
}

func TestSegmentsDoNotNestWithoutEnd(t *testing.T) {
	var source strings.Builder
	source.WriteString(`<body><template id="P:0"></template>`)
	for i := range 2 * maxRevealDepth {
		fmt.Fprintf(&source, `<div hidden id="S:%d"><span>x<template id="P:%d"></template></span></div><script>$RS("S:%[1]d","P:%[1]d")</script>`, i, i+1)
	}
	assert.InDelta(t, maxRevealDepth, strings.Count(toMarkdown(t.Context(), source.String(), nil), "x"), 5)
}
